#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "columns/batch.h"

namespace arrow::ipc {
class RecordBatchFileReader;
}

namespace shardsmith {

/// A shard in Arrow's IPC file format, read in place. Opening reads the footer alone, and a batch's
/// header is read on first use. Thread-safe without locks. Errors are DataErrors that name the
/// file.
class IpcFile {
 public:
  IpcFile(BufferPtr contents, std::string name);
  IpcFile(const IpcFile&) = delete;
  IpcFile& operator=(const IpcFile&) = delete;
  ~IpcFile();

  const std::string& name() const { return name_; }
  const SchemaPtr& schema() const { return schema_; }

  /// Each batch's first row, and lastly the number of rows.
  const std::vector<int64_t>& starts() const { return starts_; }

  /// Its buffers are known to be long enough, but the offsets in them are not checked.
  const BatchPtr& batch(size_t index) const;

 private:
  std::string name_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader_;
  SchemaPtr schema_;
  std::vector<int64_t> starts_ = {0};
  mutable std::vector<std::atomic<BatchPtr*>> batches_;
};

}  // namespace shardsmith
