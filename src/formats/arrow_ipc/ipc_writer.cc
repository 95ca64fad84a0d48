#include <arrow/ipc/writer.h>
#include <arrow/util/key_value_metadata.h>

#include <utility>

#include "formats/arrow_ipc/ipc_file.h"
#include "formats/hashed_stream.h"

namespace shardsmith {
namespace {

constexpr std::string_view kSubject = "cannot write Arrow data";

int64_t count_nodes(const arrow::FieldVector& fields) {
  int64_t nodes = 0;
  for (const FieldPtr& field : fields) {
    nodes += 1 + count_nodes(storage_of(field->type())->fields());
  }
  return nodes;
}

class IpcWriter : public ShardFileWriter {
 public:
  IpcWriter(io::OutputFile file, const SchemaPtr& schema)
      : stream_(std::move(file)),
        schema_bytes_(unwrap(arrow::ipc::SerializeSchema(*schema))->size()),
        // A node takes 16 bytes, and each of its three buffers 16 more and up to 12 of padding.
        batch_overhead_(128 + (100 * count_nodes(schema->fields()))) {
    arrow::ipc::IpcWriteOptions options;
    options.use_threads = false;
    options.allow_64bit = true;
    writer_ = unwrap(arrow::ipc::MakeFileWriter(&stream_, schema, options, footer_metadata_));
  }

  void write(const BatchPtr& batch) override {
    stream_.check_written(writer_->WriteRecordBatch(*batch), kSubject);
    batch_rows_ += fmt::format("{}{}", batches_++ > 0 ? "," : "", batch->num_rows());
  }

  int64_t size_with_empty_batch() const override {
    const int64_t written = batches_ > 0 ? stream_.size() : 8 + schema_bytes_;
    const int64_t footer = 192 + schema_bytes_ + (24 * (batches_ + 1)) + std::ssize(batch_rows_);
    return written + batch_overhead_ + footer;
  }

  Finished finish() override {
    // Arrow's writer shares this object, and reads it only when it writes the footer.
    footer_metadata_->Append(std::string(kBatchRowsKey), batch_rows_);
    stream_.check_written(writer_->Close(), kSubject);
    return stream_.finish();
  }

 private:
  HashedStream stream_;
  std::shared_ptr<arrow::KeyValueMetadata> footer_metadata_ =
      std::make_shared<arrow::KeyValueMetadata>();
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer_;
  std::string batch_rows_;
  int64_t batches_ = 0;
  int64_t schema_bytes_;
  int64_t batch_overhead_;
};

}  // namespace

std::unique_ptr<ShardFileWriter> ipc_writer(io::OutputFile file, const SchemaPtr& schema) {
  return std::make_unique<IpcWriter>(std::move(file), schema);
}

}  // namespace shardsmith
