#include "pack/part_writer.h"

#include <algorithm>

#include "base/thread_pool.h"

namespace shardsmith {

PartWriter::PartWriter(const WorkFolder& work, const std::string& format, const std::string& name)
    : settings_(unlimited_shards(format)),
      writer_(work, settings_, name, "rows", thread_count(0),
              [](io::OutputFile file) { file.close(); }) {}

void PartWriter::write(const BatchPtr& rows, bool is_compact) {
  for (int64_t row = 0; row < rows->num_rows(); ++row) filled_ += has_value(*rows, row) ? 1 : 0;
  if (rows->num_rows() > 0) writer_.write(rows, is_compact);
}

bool has_value(const arrow::RecordBatch& rows, int64_t row) {
  return std::ranges::any_of(rows.column_data(),
                             [&](const DataPtr& column) { return is_valid(*column, row); });
}

}  // namespace shardsmith
