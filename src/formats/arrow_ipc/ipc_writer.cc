#include "formats/arrow_ipc/ipc_writer.h"

#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/key_value_metadata.h>

#include <exception>
#include <utility>

#include "base/hash.h"

namespace shardsmith {
namespace {

int64_t count_nodes(const arrow::FieldVector& fields) {
  int64_t nodes = 0;
  for (const FieldPtr& field : fields)
    nodes += 1 + count_nodes(storage_of(field->type())->fields());
  return nodes;
}

}  // namespace

class IpcWriter::Stream : public arrow::io::OutputStream {
 public:
  explicit Stream(io::OutputFile output) : file(std::move(output)) {}

  arrow::Status Write(const void* data, int64_t size) override {
    // Hashing brings a piece into the cache, where the kernel's copy then finds it.
    constexpr size_t kPieceBytes = 2 << 20;
    try {
      for (std::string_view rest(static_cast<const char*>(data), size); !rest.empty();) {
        const std::string_view piece = rest.substr(0, kPieceBytes);
        hasher.add(piece);
        file.write(piece);
        rest.remove_prefix(piece.size());
      }
      return arrow::Status::OK();
    } catch (...) {
      failure = std::current_exception();
      return arrow::Status::IOError("cannot write");
    }
  }
  arrow::Result<int64_t> Tell() const override { return file.size(); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  io::OutputFile file;
  Hasher hasher;
  std::exception_ptr failure;
};

IpcWriter::IpcWriter(io::OutputFile file, const SchemaPtr& schema)
    : stream_(std::make_unique<Stream>(std::move(file))),
      footer_metadata_(std::make_shared<arrow::KeyValueMetadata>()),
      schema_bytes_(unwrap(arrow::ipc::SerializeSchema(*schema))->size()),
      // A node takes 16 bytes, and each of its three buffers 16 more and up to 12 of padding.
      batch_overhead_(128 + (100 * count_nodes(schema->fields()))) {
  arrow::ipc::IpcWriteOptions options;
  options.use_threads = false;
  options.allow_64bit = true;
  writer_ = unwrap(arrow::ipc::MakeFileWriter(stream_.get(), schema, options, footer_metadata_));
}

IpcWriter::~IpcWriter() = default;

void IpcWriter::check_written(const arrow::Status& status) const {
  if (stream_->failure) std::rethrow_exception(stream_->failure);
  check(status, "cannot write Arrow data");
}

void IpcWriter::write(const arrow::RecordBatch& batch) {
  check_written(writer_->WriteRecordBatch(batch));
  batch_rows_ += fmt::format("{}{}", batches_++ > 0 ? "," : "", batch.num_rows());
}

int64_t IpcWriter::size_with_empty_batch() const {
  const int64_t written = batches_ > 0 ? stream_->file.size() : 8 + schema_bytes_;
  const int64_t footer = 192 + schema_bytes_ + (24 * (batches_ + 1)) + std::ssize(batch_rows_);
  return written + batch_overhead_ + footer;
}

IpcWriter::Finished IpcWriter::finish() {
  // Arrow's writer shares this object, and reads it only when it writes the footer.
  footer_metadata_->Append(std::string(kBatchRowsKey), batch_rows_);
  check_written(writer_->Close());
  return {std::move(stream_->file), stream_->hasher.hex()};
}

}  // namespace shardsmith
