// An Arrow file or stream that is not mapped.

#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <cstring>

#include "base/cache.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "formats/arrow_ipc/ipc_file.h"
#include "formats/arrow_ipc/row_picker.h"

namespace shardsmith {
namespace {

// For Arrow's own reader, which gives the schema, and whole batches where rows cannot be picked.
class ArrowAdapter : public arrow::io::RandomAccessFile {
 public:
  ArrowAdapter(io::FileBytes file, BufferPtr tail)
      : file_(std::move(file)), tail_(std::move(tail)) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> GetSize() override { return file_.size(); }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }
  arrow::Result<BufferPtr> Read(int64_t length) override {
    const int64_t start = std::exchange(position_, position_ + length);
    const int64_t in_tail = start - (file_.size() - tail_->size());
    if (in_tail >= 0 && length >= 0 && length <= tail_->size() - in_tail) {
      return arrow::SliceBuffer(tail_, in_tail, length);
    }
    try {
      return file_.read(start, length);
    } catch (...) {
      failure_ = std::current_exception();
      return arrow::Status::IOError("a read failed");
    }
  }
  arrow::Result<int64_t> Read(int64_t length, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, Read(length));
    std::memcpy(out, bytes->data(), bytes->size());
    return bytes->size();
  }

  template <typename T>
  T result_of(arrow::Result<T> result) {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return unwrap(std::move(result));
  }

 private:
  io::FileBytes file_;
  BufferPtr tail_;
  int64_t position_ = 0;
  std::exception_ptr failure_;
};

class RemoteIpcFile : public ShardFile {
 public:
  RemoteIpcFile(io::FileBytes file, BufferPtr tail) : file_(std::move(file)) {
    std::vector<int64_t> counts = tail ? open_file(std::move(tail)) : open_stream();
    is_plain_ = is_native_ && std::ranges::all_of(schema_->fields(), has_plain_layout);
    if (counts.size() != blocks_.size()) {
      counts.resize(blocks_.size());
      parallel_for(counts.size(), {file_.requests_in_flight(), Threads::kBlockingIo},
                   [&](size_t i) { counts[i] = layout_of(i)->rows; });
    }
    groups_ = index_of_counts(counts);
  }

  std::string_view format() const override { return "arrow"; }
  const SchemaPtr& schema() const override { return schema_; }
  const RowIndex& groups() const override { return groups_; }
  int64_t memory() const override {
    return (tail_ ? tail_->size() : 32 * std::ssize(messages_)) + (400 * schema_->num_fields());
  }
  const std::vector<DataPtr>* in_place(size_t /*group*/) const override { return nullptr; }

  std::string slowness() const override {
    const bool picks = is_plain_ && (blocks_.empty() || !layout_of(0)->compressed);
    return picks ? ""
                 : "it is compressed, or has dictionaries, views or unions, so a row costs a whole "
                   "batch";
  }

  GroupCost cost(size_t /*group*/, int /*column*/) const override {
    const bool is_whole = !is_native_ || (!lists_rows_ && layout_of(0)->compressed);
    return is_whole ? whole_batch_cost(file_.size(), *this) : GroupCost();
  }

  std::vector<int32_t> list_lengths(size_t group, int column) const override {
    const std::shared_ptr<const IpcLayout> layout = checked_layout(group);
    const arrow::DataType& type = *schema_->field(column)->type();
    if (!is_plain_ || layout->compressed || type.id() == arrow::Type::FIXED_SIZE_LIST) {
      return ShardFile::list_lengths(group, column);
    }
    return picker_at(*layout, column).list_lengths(type);
  }

  std::vector<Work> decode(size_t group, int column,
                           std::span<const RowRange> ranges) const override {
    const std::shared_ptr<const IpcLayout> layout = checked_layout(group);
    const auto run = [=, this, wanted = std::vector(ranges.begin(), ranges.end())] {
      if (!is_plain_ || layout->compressed)
        return gather_ranges(whole_batch(group)->column_data(column), wanted);
      return std::vector{picker_at(*layout, column).pick(schema_->field(column)->type(), wanted)};
    };
    return {{0, run}};
  }

 private:
  std::vector<int64_t> open_file(BufferPtr tail) {
    const int64_t footer = ipc_footer_bytes(std::string_view(*tail));
    tail_ = footer <= tail->size() ? std::move(tail) : file_.read(file_.size() - footer, footer);
    blocks_ = file_blocks(std::string_view(*tail_));
    const auto [adapter, reader] = open_reader();
    schema_ = reader->schema();
    is_native_ = reader->stats().original_endianness == arrow::Endianness::Native;
    std::vector<int64_t> counts = listed_batch_rows(reader->metadata().get());
    lists_rows_ = counts.size() == blocks_.size();
    return counts;
  }

  std::vector<int64_t> open_stream() {
    messages_ = stream_places(file_);
    for (const IpcPlace& message : messages_) {
      if (message.is_batch) blocks_.push_back(message.header);
    }
    const auto reader = stream_reader(0);
    schema_ = reader->schema();
    is_native_ = reader->stats().original_endianness == arrow::Endianness::Native;
    return {};
  }

  // Reads the schema and dictionaries that come before a message, and then that message.
  std::shared_ptr<arrow::ipc::RecordBatchStreamReader> stream_reader(int64_t last) const {
    std::vector<io::ByteRange> ranges;
    for (const auto& [header, body_bytes, is_batch] : messages_) {
      if (header.offset == last || (header.offset < last && !is_batch)) {
        ranges.push_back({header.offset, header.length + body_bytes});
      }
    }
    const BufferPtr bytes = unwrap(arrow::ConcatenateBuffers(file_.read(ranges)));
    return unwrap(arrow::ipc::RecordBatchStreamReader::Open(
        std::make_shared<arrow::io::BufferReader>(bytes), ipc_read_options(file_.size())));
  }

  RowPicker picker_at(const IpcLayout& layout, int column) const {
    RowPicker picker(file_, layout, buffers_);
    for (int i = 0; i < column; ++i) picker.skip(schema_->field(i)->type());
    return picker;
  }

  std::shared_ptr<const IpcLayout> checked_layout(size_t group) const {
    std::shared_ptr<const IpcLayout> layout = layout_of(group);
    if (layout->rows != groups_.start(group + 1) - groups_.start(group)) {
      fail<DataError>("batch {} has other rows than are listed", group);
    }
    return layout;
  }

  std::pair<std::shared_ptr<ArrowAdapter>, std::shared_ptr<arrow::ipc::RecordBatchFileReader>>
  open_reader() const {
    auto adapter = std::make_shared<ArrowAdapter>(file_, tail_);
    const arrow::ipc::IpcReadOptions options = ipc_read_options(file_.size());
    return {adapter, adapter->result_of(arrow::ipc::RecordBatchFileReader::Open(adapter, options))};
  }

  std::shared_ptr<const IpcLayout> layout_of(size_t group) const {
    const auto key = static_cast<int64_t>(group);
    if (auto known = layouts_.find<IpcLayout>(key)) return known;
    const auto [offset, length] = blocks_[group];
    auto layout = std::make_shared<const IpcLayout>(
        batch_layout(std::string_view(*file_.read(offset, length)), offset + length));
    layouts_.put(key, layout, length);
    return layout;
  }

  std::shared_ptr<const arrow::RecordBatch> whole_batch(size_t group) const {
    const auto key = static_cast<int64_t>(group);
    if (auto known = batches_.find<arrow::RecordBatch>(key)) return known;
    BatchPtr batch;
    if (tail_) {
      const auto [adapter, reader] = open_reader();
      batch = adapter->result_of(reader->ReadRecordBatch(static_cast<int>(group)));
    } else {
      batch = unwrap(stream_reader(blocks_[group].offset)->Next());
    }
    if (!batch) fail<DataError>("batch {} is missing", group);
    check_all_dictionaries(*batch);
    batches_.put(key, batch, arrow::util::TotalBufferSize(*batch));
    return batch;
  }

  io::FileBytes file_;
  /// The file's last bytes, with all of its footer.
  BufferPtr tail_;
  /// A stream has these instead.
  std::vector<IpcPlace> messages_;
  /// Of the batches' headers.
  std::vector<io::ByteRange> blocks_;
  SchemaPtr schema_;
  bool lists_rows_ = false;
  bool is_native_ = true;
  bool is_plain_;
  RowIndex groups_;
  CacheShare layouts_;
  CacheShare buffers_;
  CacheShare batches_;
};

}  // namespace

std::unique_ptr<ShardFile> open_remote_ipc(io::FileBytes file, BufferPtr tail) {
  return std::make_unique<RemoteIpcFile>(std::move(file), std::move(tail));
}

}  // namespace shardsmith
