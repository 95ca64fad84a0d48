// Reads rows of an Arrow file in an object store: first their offsets, then just their values.

#include <arrow/extension_type.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <cstring>

#include "base/cache.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "columns/buffers.h"
#include "columns/cells.h"
#include "formats/arrow_ipc/ipc_file.h"
#include "formats/arrow_ipc/ipc_messages.h"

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

// Whether a row of this type is a run of each buffer.
bool has_plain_layout(const FieldPtr& field) {
  const arrow::DataType& type = *storage_of(field->type());
  const arrow::Type::type id = type.id();
  const bool is_plain = (arrow::is_fixed_width(id) && id != arrow::Type::DICTIONARY) ||
                        arrow::is_base_binary_like(id) || arrow::is_list_like(id) ||
                        id == arrow::Type::STRUCT || id == arrow::Type::NA;
  return is_plain && std::ranges::all_of(type.fields(), has_plain_layout);
}

// Goes through a batch's nodes and buffers in the order of the schema.
class RowPicker {
 public:
  RowPicker(const io::FileBytes& file, const IpcLayout& layout, const CacheShare& kept)
      : file_(file), layout_(layout), kept_(kept) {}

  void skip(const TypePtr& given) {
    const arrow::DataType& type = *storage_of(given);
    ++node_;
    if (type.id() != arrow::Type::NA) buffer_ += type.layout().buffers.size();
    for (const FieldPtr& child : type.fields()) skip(child->type());
  }

  DataPtr pick(const TypePtr& given, std::span<const RowRange> ranges) {
    const arrow::DataType& type = *storage_of(given);
    const arrow::Type::type id = type.id();
    if (node_ >= layout_.nodes.size()) fail_offsets();
    const auto [length, nulls] = layout_.nodes[node_++];
    int64_t count = 0;
    for (const auto [begin, end] : ranges) {
      if (begin < 0 || begin > end || end > length || length > int64_t{1} << 40) fail_offsets();
      count += end - begin;
    }
    if (id == arrow::Type::NA) return arrow::ArrayData::Make(given, count, {nullptr}, count);
    const io::ByteRange validity = next_buffer();
    DataPtr array = arrow::ArrayData::Make(given, count,
                                           {nulls == 0 ? nullptr : bits(validity, ranges, count)});

    std::vector<RowRange> inner(ranges.begin(), ranges.end());
    if (id == arrow::Type::BOOL) {
      array->buffers.push_back(bits(next_buffer(), ranges, count));
    } else if (arrow::is_fixed_width(id)) {
      array->buffers.push_back(joined(items(next_buffer(), ranges, type.byte_width())));
    } else if (id == arrow::Type::FIXED_SIZE_LIST) {
      const int64_t size = list_size(type);
      if (length > INT64_MAX / std::max<int64_t>(size, 1)) fail_offsets();
      for (RowRange& range : inner) range = {range.begin * size, range.end * size};
    } else if (id != arrow::Type::STRUCT) {
      array->buffers.push_back(arrow::offset_bit_width(id) == 64 ? offsets<int64_t>(inner, count)
                                                                 : offsets<int32_t>(inner, count));
      if (arrow::is_base_binary_like(id))
        array->buffers.push_back(joined(items(next_buffer(), inner, 1)));
    }
    for (const FieldPtr& child : type.fields())
      array->child_data.push_back(pick(child->type(), inner));
    return array;
  }

 private:
  static BufferPtr joined(const std::vector<BufferPtr>& parts) {
    return unwrap(arrow::ConcatenateBuffers(parts));
  }

  io::ByteRange next_buffer() {
    if (buffer_ >= layout_.buffers.size()) fail_offsets();
    return layout_.buffers[buffer_++];
  }

  // A small buffer is fetched whole and kept, which saves later reads a round trip.
  std::vector<BufferPtr> items(io::ByteRange buffer, std::span<const RowRange> ranges,
                               int64_t width) const {
    constexpr int64_t kLargestKept = 128 << 10;
    std::vector<io::ByteRange> wanted;
    wanted.reserve(ranges.size());
    for (const auto [begin, end] : ranges) {
      if (width > 0 && end > buffer.length / width) fail_offsets();
      wanted.push_back({begin * width, (end - begin) * width});
    }
    if (buffer.length > kLargestKept || buffer.length == 0 || ranges.empty()) {
      for (io::ByteRange& range : wanted) range.offset += buffer.offset;
      return file_.read(wanted);
    }
    auto whole = kept_.find<io::FileBytes>(buffer.offset);
    if (!whole) {
      whole = std::make_shared<io::FileBytes>(file_.read(buffer.offset, buffer.length));
      kept_.put(buffer.offset, whole, buffer.length + 200);
    }
    return whole->read(wanted);
  }

  BufferPtr bits(io::ByteRange buffer, std::span<const RowRange> ranges, int64_t count) const {
    std::vector<RowRange> bytes;
    bytes.reserve(ranges.size());
    for (const auto [begin, end] : ranges) bytes.push_back({begin / 8, (end + 7) / 8});
    const std::vector<BufferPtr> parts = items(buffer, bytes, 1);
    BufferPtr result = allocate_bits(count);
    for (int64_t i = 0, done = 0; const auto [begin, end] : ranges) {
      arrow::internal::CopyBitmap(parts[i++]->data(), begin % 8, end - begin,
                                  result->mutable_data(), done);
      done += end - begin;
    }
    return result;
  }

  // Turns ranges of rows into those of their elements.
  template <typename Offset>
  BufferPtr offsets(std::vector<RowRange>& ranges, int64_t count) {
    std::erase_if(ranges, [](const RowRange& range) { return range.begin == range.end; });
    for (RowRange& range : ranges) ++range.end;
    const std::vector<BufferPtr> parts = items(next_buffer(), ranges, sizeof(Offset));
    BufferPtr result = allocate<Offset>(count + 1);
    auto* out = result->mutable_data_as<Offset>();
    *out = 0;
    int64_t last = 0;
    for (size_t i = 0; i < ranges.size(); ++i) {
      const int64_t first = load<Offset>(*parts[i], 0);
      if (first < last) fail_offsets();
      last = first;
      for (int64_t k = 1; k < ranges[i].end - ranges[i].begin; ++k, ++out) {
        const int64_t next = load<Offset>(*parts[i], k);
        if (next < last) fail_offsets();
        out[1] = static_cast<Offset>(out[0] + (next - std::exchange(last, next)));
      }
      ranges[i] = {first, last};
    }
    return result;
  }

  const io::FileBytes& file_;
  const IpcLayout& layout_;
  const CacheShare& kept_;
  size_t node_ = 0;
  size_t buffer_ = 0;
};

class RemoteIpcFile : public ShardFile {
 public:
  RemoteIpcFile(io::FileBytes file, BufferPtr tail) : file_(std::move(file)) {
    const int64_t footer = ipc_footer_bytes(std::string_view(*tail));
    tail_ = footer <= tail->size() ? std::move(tail) : file_.read(file_.size() - footer, footer);
    blocks_ = file_blocks(std::string_view(*tail_));
    const auto [adapter, reader] = open_reader();
    schema_ = reader->schema();
    is_plain_ = std::ranges::all_of(schema_->fields(), has_plain_layout) &&
                reader->stats().original_endianness == arrow::Endianness::Native;
    std::vector<int64_t> counts = listed_batch_rows(reader->metadata().get());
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
  int64_t memory() const override { return tail_->size() + (400 * schema_->num_fields()); }
  const std::vector<DataPtr>* in_place(size_t /*group*/) const override { return nullptr; }

  std::string slowness() const override {
    const bool picks = is_plain_ && (blocks_.empty() || !layout_of(0)->compressed);
    return picks ? ""
                 : "it is compressed, or has dictionaries, views or unions, so a row costs a whole "
                   "batch";
  }

  std::vector<Work> decode(size_t group, int column,
                           std::span<const RowRange> ranges) const override {
    const std::shared_ptr<const IpcLayout> layout = layout_of(group);
    if (layout->rows != groups_.start(group + 1) - groups_.start(group)) {
      fail<DataError>("batch {} has other rows than are listed", group);
    }
    const auto run = [=, this, wanted = std::vector(ranges.begin(), ranges.end())] {
      if (!is_plain_ || layout->compressed)
        return gather_ranges(whole_batch(group)->column_data(column), wanted);
      RowPicker picker(file_, *layout, buffers_);
      for (int i = 0; i < column; ++i) picker.skip(schema_->field(i)->type());
      return std::vector{picker.pick(schema_->field(column)->type(), wanted)};
    };
    return {{0, run}};
  }

 private:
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
    const auto [adapter, reader] = open_reader();
    const BatchPtr batch = adapter->result_of(reader->ReadRecordBatch(static_cast<int>(group)));
    check_all_dictionaries(*batch);
    batches_.put(key, batch, arrow::util::TotalBufferSize(*batch));
    return batch;
  }

  io::FileBytes file_;
  /// The file's last bytes, with all of its footer.
  BufferPtr tail_;
  std::vector<io::ByteRange> blocks_;
  SchemaPtr schema_;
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
