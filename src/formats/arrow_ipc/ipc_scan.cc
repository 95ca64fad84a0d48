#include "formats/arrow_ipc/ipc_scan.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>

#include <exception>
#include <utility>

#include "formats/arrow_ipc/ipc_file.h"
#include "formats/expansion.h"

namespace shardsmith {
namespace {

arrow::ipc::IpcReadOptions scan_options(int64_t file_bytes = INT64_MAX) {
  arrow::ipc::IpcReadOptions options = ipc_read_options(file_bytes);
  options.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
  return options;
}

class StreamScan : public arrow::io::InputStream {
 public:
  explicit StreamScan(io::Reader input) : input_(std::move(input)) {}

  // Several streams may follow each other, as after `cat`.
  BatchPtr next() {
    while (batches_ || !input_.peek(1).empty()) {
      if (!batches_) {
        batches_ = result_of(arrow::ipc::RecordBatchStreamReader::Open(this, scan_options()));
      }
      if (BatchPtr batch = result_of(batches_->Next())) {
        return validated(std::move(batch), input_.name() + " is damaged");
      }
      batches_.reset();
    }
    return nullptr;
  }

  int64_t file_position() const { return input_.file_position(); }

  arrow::Result<int64_t> Read(int64_t bytes, void* to) override {
    try {
      const auto count =
          static_cast<int64_t>(input_.read({static_cast<char*>(to), static_cast<size_t>(bytes)}));
      position_ += count;
      return count;
    } catch (...) {
      failure_ = std::current_exception();
      return arrow::Status::IOError("cannot read");
    }
  }

  arrow::Result<BufferPtr> Read(int64_t bytes) override {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr buffer,
                          arrow::AllocateBuffer(bytes, pool_for_file_of(INT64_MAX)));
    ARROW_ASSIGN_OR_RAISE(const int64_t count, Read(bytes, buffer->mutable_data()));
    return arrow::SliceBuffer(buffer, 0, count);
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

 private:
  template <typename T>
  T result_of(arrow::Result<T> result) {
    if (failure_) std::rethrow_exception(failure_);
    return unwrap(std::move(result), input_.name() + " is damaged");
  }

  io::Reader input_;
  std::shared_ptr<arrow::ipc::RecordBatchStreamReader> batches_;
  int64_t position_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

BatchScan scan_ipc_stream(io::Reader input) {
  const auto scan = std::make_shared<StreamScan>(std::move(input));
  return {[scan] { return scan->next(); }, [scan] { return scan->file_position(); }};
}

BatchScan scan_ipc_file(const BufferPtr& contents, const std::string& name) {
  const std::string subject = name + " is damaged";
  const auto file = unwrap(
      arrow::ipc::RecordBatchFileReader::Open(std::make_shared<arrow::io::BufferReader>(contents),
                                              scan_options(contents->size())),
      subject);
  const auto done = std::make_shared<int>(0);
  const int count = file->num_record_batches();
  return {[=]() -> BatchPtr {
            if (*done == count) return nullptr;
            return validated(unwrap(file->ReadRecordBatch((*done)++), subject), subject);
          },
          [done, count, size = contents->size()] { return size / std::max(count, 1) * *done; }};
}

}  // namespace shardsmith
