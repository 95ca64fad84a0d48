#include "formats/arrow_ipc/ipc_file.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/reader.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/cache.h"
#include "base/units.h"
#include "columns/gather.h"
#include "formats/arrow_ipc/ipc_messages.h"
#include "formats/arrow_ipc/mapped_runs.h"
#include "formats/expansion.h"

namespace shardsmith {
namespace {

// Gives Arrow's stream reader only the chosen messages.
class ChosenMessages : public arrow::ipc::MessageReader {
 public:
  explicit ChosenMessages(std::vector<BufferPtr> messages) : messages_(std::move(messages)) {}

  arrow::Result<std::unique_ptr<arrow::ipc::Message>> ReadNextMessage() override {
    if (next_ == messages_.size()) return nullptr;
    arrow::io::BufferReader stream(messages_[next_++]);
    return arrow::ipc::ReadMessage(&stream);
  }

 private:
  std::vector<BufferPtr> messages_;
  size_t next_ = 0;
};

// A gather checks the offsets that it follows, but hands on dictionaries whole.
void check_dictionaries(const arrow::ArrayData& array) {
  if (array.dictionary) check(arrow::MakeArray(array.dictionary)->ValidateFull());
  for (const DataPtr& child : array.child_data) check_dictionaries(*child);
}

class IpcFile : public ShardFile {
 public:
  explicit IpcFile(BufferPtr contents) : contents_(std::move(contents)) {
    const std::vector<int64_t> counts =
        starts_ipc_file(std::string_view(*contents_)) ? open_file() : open_stream();
    groups_ = index_of_counts(counts);
    batches_ = std::vector<std::atomic<BatchPtr*>>(counts.size());
    // The first read of a file also loads its dictionaries, and is the only one to change the
    // reader.
    if (file_ && !counts.empty()) {
      const BatchPtr first = unwrap(file_->ReadRecordBatch(0));
      if (file_->stats().num_dictionary_batches > 0) check_all_dictionaries(*first);
    }
    // Arrow swaps the bytes of a big-endian file into new memory.
    copies_ = copies_ || (file_ && file_->stats().original_endianness != arrow::Endianness::Native);
  }

  ~IpcFile() override {
    for (const auto& batch : batches_) delete batch.load();
  }

  std::string_view format() const override { return "arrow"; }
  const SchemaPtr& schema() const override { return schema_; }
  const RowIndex& groups() const override { return groups_; }

  int64_t memory() const override {
    const int64_t columns = schema_->num_fields();
    return (columns * 400) + (std::ssize(batches_) * (200 + (columns * 400)));
  }

  std::string slowness() const override {
    return copies_ ? "its batches are compressed or big-endian, so a row costs a whole batch" : "";
  }

  GroupCost cost(size_t /*group*/, int /*column*/) const override {
    return copies_ ? whole_batch_cost(contents_->size(), *this) : GroupCost();
  }

  void add_index(size_t group, std::span<const int> /*columns*/, int round,
                 io::MappedReads& reads) const override {
    if (copies_ || batches_[group].load(std::memory_order_relaxed) != nullptr) return;
    if (round == 0 && group < headers_.size()) {
      reads.add(std::string_view(*contents_), headers_[group].offset, headers_[group].length);
    } else if (round == 1) {
      const BatchPtr batch = unchecked_batch(group);
      for (const DataPtr& column : batch->column_data()) add_offsets_ends(*column, reads);
    }
  }

  const std::vector<DataPtr>* in_place(size_t group) const override {
    if (copies_) return nullptr;
    BatchPtr* known = batches_[group].load(std::memory_order_acquire);
    if (known == nullptr) {
      auto loaded = std::make_unique<BatchPtr>(load_batch(group));
      if (batches_[group].compare_exchange_strong(known, loaded.get())) known = loaded.release();
    }
    return &(*known)->column_data();
  }

  int64_t decoded_bytes(size_t group, int column, RowRange rows) const override {
    return gathered_bytes({column_of(group, column).get(), rows.begin, rows.end - rows.begin});
  }

  std::vector<Work> decode(size_t group, int column,
                           std::span<const RowRange> ranges) const override {
    const int64_t cost = copies_ ? contents_->size() / std::ssize(batches_) : 0;
    return {{cost, [=, this, wanted = std::vector(ranges.begin(), ranges.end())] {
               return gather_ranges(column_of(group, column), wanted);
             }}};
  }

 private:
  DataPtr column_of(size_t group, int column) const {
    return copies_ ? copied_batch(group)->column_data()[column] : (*in_place(group))[column];
  }

  std::vector<int64_t> open_file() {
    file_ = unwrap(arrow::ipc::RecordBatchFileReader::Open(
        std::make_shared<arrow::io::BufferReader>(contents_), ipc_read_options(contents_->size())));
    schema_ = file_->schema();
    const std::string_view file(*contents_);
    headers_ = file_blocks(file);
    std::vector<int64_t> counts = listed_batch_rows(file_->metadata().get());
    if (std::ssize(counts) == file_->num_record_batches()) return counts;
    counts.clear();
    io::read_ahead(headers_.size(), [&](io::MappedReads& reads) {
      for (size_t i = 0; i < headers_.size(); i += reads.step()) {
        reads.add(file, headers_[i].offset, headers_[i].length);
      }
    });
    for (const auto [offset, length] : headers_) count(message_at(file, offset), counts);
    return counts;
  }

  std::vector<int64_t> open_stream() {
    std::vector<int64_t> counts;
    for (const IpcMessage& message : stream_messages(std::string_view(*contents_))) {
      if (message.is_batch) count(message, counts);
      (message.is_batch ? stream_batches_ : stream_context_).push_back(message.bytes);
    }
    const auto reader = stream_reader(stream_context_.empty() ? "" : stream_context_[0]);
    schema_ = reader->schema();
    copies_ = copies_ || reader->stats().original_endianness != arrow::Endianness::Native;
    return counts;
  }

  void count(const IpcMessage& batch, std::vector<int64_t>& counts) {
    counts.push_back(batch.rows);
    copies_ = copies_ || batch.compressed;
  }

  // Reads the schema and dictionaries that come before a message, and then that message.
  std::shared_ptr<arrow::ipc::RecordBatchStreamReader> stream_reader(std::string_view last) const {
    std::vector<BufferPtr> messages;
    const auto add = [&](std::string_view bytes) {
      messages.push_back(arrow::SliceBuffer(contents_, bytes.data() - contents_->data_as<char>(),
                                            std::ssize(bytes)));
    };
    for (size_t i = 0; i < stream_context_.size() && stream_context_[i].data() < last.data(); ++i) {
      add(stream_context_[i]);
    }
    if (!last.empty()) add(last);
    return unwrap(arrow::ipc::RecordBatchStreamReader::Open(
        std::make_unique<ChosenMessages>(std::move(messages)),
        ipc_read_options(contents_->size())));
  }

  BatchPtr unchecked_batch(size_t group) const {
    BatchPtr batch = unwrap(file_ ? file_->ReadRecordBatch(static_cast<int>(group))
                                  : stream_reader(stream_batches_[group])->Next());
    if (!batch || batch->num_rows() != groups_.start(group + 1) - groups_.start(group)) {
      fail<DataError>("batch {} has other rows than are listed", group);
    }
    return batch;
  }

  BatchPtr load_batch(size_t group) const {
    BatchPtr batch = unchecked_batch(group);
    file_ ? check(batch->Validate()) : check_all_dictionaries(*batch);
    return batch;
  }

  std::shared_ptr<const arrow::RecordBatch> copied_batch(size_t group) const {
    const auto key = static_cast<int64_t>(group);
    if (auto known = copied_.find<arrow::RecordBatch>(key)) return known;
    const BatchPtr batch = load_batch(group);
    copied_.put(key, batch, arrow::util::TotalBufferSize(*batch));
    return batch;
  }

  BufferPtr contents_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
  /// Of a file's batches.
  std::vector<io::ByteRange> headers_;
  /// The schema and the dictionaries of a stream, and its batches.
  std::vector<std::string_view> stream_context_;
  std::vector<std::string_view> stream_batches_;
  SchemaPtr schema_;
  RowIndex groups_;
  bool copies_ = false;
  mutable std::vector<std::atomic<BatchPtr*>> batches_;
  CacheShare copied_;
};

}  // namespace

arrow::ipc::IpcReadOptions ipc_read_options(int64_t file_bytes) {
  arrow::ipc::IpcReadOptions options;
  options.use_threads = false;
  options.memory_pool = pool_for_file_of(file_bytes);
  return options;
}

void check_all_dictionaries(const arrow::RecordBatch& batch) {
  check(batch.Validate());
  for (const DataPtr& column : batch.column_data()) check_dictionaries(*column);
}

std::vector<int64_t> listed_batch_rows(const arrow::KeyValueMetadata* footer) {
  std::vector<int64_t> counts;
  const std::string listed = footer != nullptr ? footer->Get(kBatchRowsKey).ValueOr("") : "";
  for (std::string_view rest = listed; !rest.empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    counts.push_back(parse_number<int64_t>(rest.substr(0, comma)).value_or(-1));
    rest.remove_prefix(std::min(comma + 1, rest.size()));
  }
  return counts;
}

GroupCost whole_batch_cost(int64_t file_bytes, const ShardFile& file) {
  const auto batches = static_cast<int64_t>(file.groups().parts());
  return {.page_bytes = file_bytes / batches / file.schema()->num_fields()};
}

std::vector<DataPtr> gather_ranges(const DataPtr& array, std::span<const RowRange> ranges) {
  std::vector<Run> runs;
  for (const auto [begin, end] : ranges) append_run(runs, {array.get(), begin, end - begin});
  return gather_chunks(array->type, runs);
}

RowIndex index_of_counts(std::span<const int64_t> counts) {
  std::vector<int64_t> starts = {0};
  for (const int64_t count : counts) {
    if (count < 0 || count > INT64_MAX / 2 - starts.back())
      throw DataError("its row counts are impossible");
    starts.push_back(starts.back() + count);
  }
  return RowIndex(std::move(starts));
}

std::unique_ptr<ShardFile> open_ipc(BufferPtr contents) {
  return std::make_unique<IpcFile>(std::move(contents));
}

}  // namespace shardsmith
