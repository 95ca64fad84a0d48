#include "pack/shard_writer.h"

#include <algorithm>
#include <utility>

#include "columns/tokens.h"
#include "columns/widen.h"

namespace shardsmith {
namespace {

constexpr int64_t kBatchRows = 65'536;
constexpr int64_t kBatchBits = 8 * kBatchBytes;

}  // namespace

ShardWriter::ShardWriter(const WorkFolder& work, const Settings& settings, std::string prefix,
                         std::string split, int threads, Closer closer)
    : work_(work),
      settings_(settings),
      prefix_(std::move(prefix)),
      split_(std::move(split)),
      threads_(threads),
      closer_(std::move(closer)) {}

std::string ShardWriter::staged_name() const {
  return fmt::format("{}-{}-{}.staged", prefix_, split_, shards_.size());
}

int64_t ShardWriter::shard_bits_left() const {
  return (8 * std::min(settings_.shard_size - file_->size_with_empty_batch(), INT64_MAX / 16)) -
         pending_bits_;
}

void ShardWriter::write(const BatchPtr& batch, bool whole) {
  if (schema_ && schema_ != batch->schema() && !identical(*schema_, *batch->schema())) end_shard();
  schema_ = batch->schema();
  const int64_t rows = batch->num_rows();
  const bool passes_through = whole && weigh(*batch, 0, rows) >= kBatchBits / 4;
  if (passes_through) flush();

  for (int64_t start = 0; start < rows;) {
    if (!file_) {
      file_ = shard_file_writer(settings_.format, work_.create(staged_name()), schema_, threads_);
    }
    const int64_t for_shard =
        rows_within(*batch, start, std::min(rows - start, settings_.shard_rows - shard_rows_),
                    shard_bits_left());
    if (for_shard == 0 && shard_rows_ > 0) {
      end_shard();
      continue;
    }
    if (passes_through && for_shard == rows) {
      write_to_file(batch);
      shard_rows_ += rows;
      return;
    }
    int64_t count = rows_within(*batch, start, std::min(for_shard, kBatchRows - pending_rows_),
                                (8 * file_->batch_bytes()) - pending_bits_);
    if (count == 0 && pending_rows_ > 0) {
      flush();
      continue;
    }
    // A row that passes a limit by itself gets a batch, or a shard, to itself.
    count = std::max<int64_t>(count, 1);
    hold({batch, start, count});
    pending_bits_ += weigh(*batch, start, count);
    pending_rows_ += count;
    shard_rows_ += count;
    start += count;
  }
}

// A batch of one row, as a sample has, takes many times its bytes, so such are joined as they come.
void ShardWriter::hold(BatchSlice slice) {
  constexpr size_t kJoined = 32;
  single_rows_ = slice.length == 1 ? single_rows_ + 1 : 0;
  pending_.push_back(std::move(slice));
  if (single_rows_ < kJoined) return;
  single_rows_ = 0;
  // How a dictionary is stored would depend on the joins.
  if (!unpacked(schema_)->Equals(*schema_)) return;
  const BatchPtr joined = concatenate(schema_, std::span(pending_).last(kJoined));
  pending_.resize(pending_.size() - kJoined);
  pending_.push_back({joined, 0, joined->num_rows()});
}

void ShardWriter::write_to_file(const BatchPtr& batch) {
  if (const int column = find_id_column(*schema_); column >= 0) {
    shard_tokens_ += count_tokens(*batch->column_data()[column], 0, batch->num_rows());
  }
  file_->write(batch);
}

void ShardWriter::flush() {
  if (pending_.empty()) return;
  write_to_file(concatenate(schema_, pending_));
  pending_.clear();
  single_rows_ = 0;
  pending_rows_ = 0;
  pending_bits_ = 0;
}

void ShardWriter::end_shard() {
  if (!file_) return;
  flush();
  ShardFileWriter::Finished finished = file_->finish();
  file_.reset();
  shards_.push_back({staged_name(), split_, std::exchange(shard_rows_, 0), finished.file.size(),
                     finished.checksum});
  if (find_id_column(*schema_) >= 0) shards_.back().tokens = std::exchange(shard_tokens_, 0);
  closer_(std::move(finished.file));
}

std::vector<ShardEntry> ShardWriter::finish() {
  end_shard();
  return std::move(shards_);
}

Settings unlimited_shards(std::string format) {
  return {.format = std::move(format), .shard_rows = INT64_MAX, .shard_size = INT64_MAX};
}

}  // namespace shardsmith
