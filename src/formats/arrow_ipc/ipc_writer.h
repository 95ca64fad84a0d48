#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "columns/batch.h"
#include "io/file.h"

namespace arrow {
class KeyValueMetadata;
namespace ipc {
class RecordBatchWriter;
}
}  // namespace arrow

namespace shardsmith {

/// The footer's metadata lists each batch's rows under this key, in decimal with commas between.
constexpr std::string_view kBatchRowsKey = "shardsmith:batch_rows";

/// Writes one uncompressed Arrow IPC file, and its checksum on the way.
class IpcWriter {
 public:
  IpcWriter(io::OutputFile file, const SchemaPtr& schema);
  ~IpcWriter();

  /// The batch must be compact, as gather() leaves it, for its bytes to follow from its values.
  void write(const arrow::RecordBatch& batch);

  /// No less than the size of the file if one more batch were written, leaving out its values.
  int64_t size_with_empty_batch() const;

  struct Finished {
    io::OutputFile file;  // Still to be closed.
    std::string checksum;
  };
  Finished finish();

 private:
  class Stream;
  void check_written(const arrow::Status& status) const;

  std::unique_ptr<Stream> stream_;
  std::shared_ptr<arrow::KeyValueMetadata> footer_metadata_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
  std::string batch_rows_;
  int64_t batches_ = 0;
  int64_t schema_bytes_;
  int64_t batch_overhead_;
};

}  // namespace shardsmith
