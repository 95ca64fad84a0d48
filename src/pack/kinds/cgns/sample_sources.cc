#include "pack/kinds/cgns/sample_sources.h"

#include <arrow/record_batch.h>

#include "columns/batch.h"
#include "columns/builders.h"
#include "pack/sources/sources.h"

namespace shardsmith {

Chunk sample_chunk(int64_t line, std::string_view id, const BatchPtr& row, std::string split,
                   std::vector<SamplePart> parts, plaid::MetadataPtr metadata) {
  arrow::FieldVector fields = row ? row->schema()->fields() : arrow::FieldVector();
  std::vector<DataPtr> columns = row ? row->column_data() : std::vector<DataPtr>();
  if (!row || !find_name(row->schema()->field_names(), "id")) {
    BytesColumn ids;
    ids.append(id);
    fields.insert(fields.begin(), arrow::field("id", arrow::utf8()));
    columns.insert(columns.begin(), ids.finish());
  }
  int64_t bytes = 0;
  for (const SamplePart& part : parts) bytes += part.bytes;
  return ready_chunk(
      {.batch = arrow::RecordBatch::Make(arrow::schema(std::move(fields), std::move(metadata)), 1,
                                         std::move(columns)),
       .lines = {line},
       .split = std::move(split),
       .parts = std::make_shared<SampleParts>(SampleParts{std::move(parts)})},
      bytes);
}

Chunk rejected_sample(int64_t line, std::string id, std::string reason) {
  return ready_chunk({.rejects = {{line, "unreadable", std::move(reason), std::move(id)}},
                      .parts = std::make_shared<SampleParts>()},
                     0);
}

}  // namespace shardsmith
