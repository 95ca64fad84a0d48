#include "formats/arrow_ipc/schema.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>

namespace shardsmith {

std::string encode_schema(const arrow::Schema& schema) {
  return arrow::util::base64_encode(std::string_view(*unwrap(arrow::ipc::SerializeSchema(schema))));
}

SchemaPtr decode_schema(std::string_view text) {
  constexpr std::string_view kSubject = "the schema is damaged";
  arrow::io::BufferReader stream(
      arrow::Buffer::FromString(unwrap(arrow::util::base64_decode(text), kSubject)));
  arrow::ipc::DictionaryMemo dictionaries;
  return unwrap(arrow::ipc::ReadSchema(&stream, &dictionaries), kSubject);
}

}  // namespace shardsmith
