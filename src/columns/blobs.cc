#include "columns/blobs.h"

#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <utility>

#include "shardsmith/sample.h"

namespace shardsmith {
namespace {

constexpr const char* kKey = "shardsmith.blob";
constexpr size_t kChecksumDigits = 32;

}  // namespace

FieldPtr array_field(std::string name) {
  return arrow::field(std::move(name), arrow::utf8(), arrow::key_value_metadata({kKey}, {"array"}));
}

bool holds_arrays(const arrow::Field& field) {
  return field.HasMetadata() && field.type()->id() == arrow::Type::STRING &&
         field.metadata()->Get(kKey).ValueOr("") == "array";
}

const TypePtr& sample_type() {
  using arrow::field;
  using arrow::list;
  using arrow::utf8;
  static const TypePtr type = arrow::struct_({
      field("times", list(arrow::float64())),
      field("steps", list(list(arrow::int32()))),
      field("nodes",
            list(arrow::struct_({field("path", utf8()), field("label", utf8()),
                                 field("dtype", utf8()), field("shape", list(arrow::int64())),
                                 field("data", arrow::binary()), field("hash", arrow::binary()),
                                 field("file", arrow::int32()), field("offset", arrow::int64())}))),
      field("files", list(utf8())),
      field("whole", arrow::boolean()),
  });
  return type;
}

FieldPtr sample_field(std::string name) {
  return arrow::field(std::move(name), sample_type(),
                      arrow::key_value_metadata({kKey}, {"sample"}));
}

bool holds_samples(const arrow::Field& field) {
  return field.HasMetadata() && field.metadata()->Get(kKey).ValueOr("") == "sample" &&
         field.type()->Equals(sample_type());
}

int find_sample_column(const arrow::Schema& schema) {
  for (int i = 0; i < schema.num_fields(); ++i) {
    if (holds_samples(*schema.field(i))) return i;
  }
  return -1;
}

bool refers_to_blobs(const arrow::Field& field) {
  return holds_arrays(field) || holds_samples(field);
}

bool names_blobs(const arrow::Schema& schema) {
  return std::ranges::any_of(schema.fields(), [](auto& field) { return refers_to_blobs(*field); });
}

std::string blob_path(std::string_view checksum, std::string_view extension) {
  return fmt::format("blobs/{}/{}.{}", checksum.substr(0, 2), checksum, extension);
}

std::string checksum_of_blob(std::string_view path) {
  const std::string_view checksum = path.substr(path.rfind('/') + 1, kChecksumDigits);
  const bool is_blob = checksum.size() == kChecksumDigits &&
                       (path == blob_path(checksum) || path == blob_path(checksum, "arrow")) &&
                       checksum.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return is_blob ? std::string(checksum) : "";
}

}  // namespace shardsmith
