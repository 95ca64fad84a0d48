// Inputs that are Arrow data already: Arrow and Parquet files, and the rows of a program.

#include <arrow/array/util.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "columns/cells.h"
#include "columns/conform.h"
#include "columns/features.h"
#include "columns/widen.h"
#include "dataset/packed_rows.h"
#include "dataset/shard_store.h"
#include "dataset/views/views.h"
#include "pack/sources/sources.h"

namespace shardsmith {
namespace {

// pandas describes the index of the whole frame, which is false of any part of it.
SchemaPtr stored_schema(const SchemaPtr& schema) {
  SchemaPtr plain = unpacked(schema);
  if (!plain->HasMetadata() || !plain->metadata()->Contains("pandas")) return plain;
  const auto kept = plain->metadata()->Copy();
  check(kept->Delete("pandas"));
  return kept->size() > 0 ? plain->WithMetadata(kept) : plain->RemoveMetadata();
}

void reject_bad_text(Rows& rows) {
  for (int i = 0; i < rows.batch->num_columns(); ++i) {
    const DataPtr column = rows.batch->column_data()[i];
    std::vector<std::pair<int64_t, Reject>> bad_rows;
    for (int64_t row = 0; arrow::is_string(column->type->id()) && row < column->length; ++row) {
      if (!is_valid(*column, row) || is_utf8(bytes_at(*column, row))) continue;
      const std::string name = printable(rows.batch->column_name(i));
      bad_rows.emplace_back(
          row, Reject{.kind = "malformed", .reason = fmt::format("its '{}' is not UTF-8", name)});
    }
    rows.reject(std::move(bad_rows));
  }
}

class BatchSource : public Source {
 public:
  BatchSource(BatchProducer producer, std::function<double()> fraction, bool keeps_batches,
              std::function<int64_t()> count_rows = nullptr)
      : producer_(std::move(producer)),
        fraction_(std::move(fraction)),
        keeps_batches_(keeps_batches),
        count_rows_(std::move(count_rows)) {}

  Chunk read(int64_t max_records, Hasher& digest) override {
    std::vector<BatchSlice> slices;
    std::vector<std::pair<int64_t, Reject>> bad_rows;
    Chunk chunk;
    // Chunks are cut by content, not where the input's own batches happen to end.
    for (int64_t bits = 0; chunk.records < max_records && refill(max_records - chunk.records);) {
      const BatchPtr& batch = held_.rows;
      if (!slices.empty() && !identical(*slices[0].batch->schema(), *batch->schema())) break;
      const int64_t offered = std::min(batch->num_rows() - used_, max_records - chunk.records);
      int64_t count =
          keeps_batches_ ? offered : rows_within(*batch, used_, offered, (8 * kChunkBytes) - bits);
      if (count == 0 && !slices.empty()) break;
      count = std::max<int64_t>(count, 1);
      const std::vector<uint64_t> hashes = hash_rows(*batch->Slice(used_, count));
      digest.add(bytes_of(std::span(hashes)));
      for (auto bad = held_.rejects.lower_bound(used_);
           bad != held_.rejects.lower_bound(used_ + count); ++bad) {
        bad_rows.emplace_back(chunk.records + bad->first - used_,
                              Reject{.kind = "malformed", .reason = bad->second});
      }
      slices.push_back({batch, used_, count});
      bits += weigh(*batch, used_, count);
      chunk.bytes = bits / 8;
      chunk.records += count;
      used_ += count;
      if (keeps_batches_) break;
    }
    chunk.decode = [slices = std::move(slices), bad_rows = std::move(bad_rows), first = position_,
                    index = index_]() mutable {
      const SchemaPtr schema = stored_schema(slices[0].batch->schema());
      for (auto& [batch, start, length] : slices) {
        batch = conform(batch->Slice(std::exchange(start, 0), length), schema);
      }
      Rows rows{slices.size() == 1 ? slices[0].batch : concatenate(schema, slices)};
      if (index) {
        const DataPtr column = index->column(first, rows.batch->num_rows());
        rows.batch = unwrap(rows.batch->AddColumn(rows.batch->num_columns(), index->name,
                                                  arrow::MakeArray(column)));
      }
      rows.lines.resize(rows.batch->num_rows());
      std::iota(rows.lines.begin(), rows.lines.end(), first + 1);
      rows.reject(std::move(bad_rows));
      reject_bad_text(rows);
      return rows;
    };
    position_ += chunk.records;
    return chunk;
  }

  double fraction() const override { return fraction_ ? fraction_() : -1; }

 protected:
  int64_t position() const { return position_; }
  void start_at(int64_t position, BatchProducer producer) {
    producer_ = std::move(producer);
    position_ = position;
    held_ = {};
    ended_ = false;
  }

 private:
  // Returns false at the end.
  bool refill(int64_t max_rows) {
    while (!ended_ && (!held_.rows || used_ == held_.rows->num_rows())) {
      held_ = producer_(max_rows);
      used_ = 0;
      ended_ = !held_.rows;
    }
    if (const auto count_rows = std::exchange(count_rows_, nullptr); count_rows && !ended_) {
      index_ = frame_index(*held_.rows->schema());
      if (index_ && index_->rows != count_rows()) index_.reset();
    }
    return !ended_;
  }

  BatchProducer producer_;
  std::function<double()> fraction_;
  /// A producer infers types batch by batch, so a replay must ask it for the same batches.
  bool keeps_batches_;
  std::function<int64_t()> count_rows_;
  std::optional<FrameIndex> index_;
  InputBatch held_;
  int64_t used_ = 0;
  int64_t position_ = 0;
  bool ended_ = false;
};

class ViewSource : public BatchSource {
 public:
  explicit ViewSource(Dataset rows)
      : BatchSource(producer_of(rows), nullptr, false), rows_(std::move(rows)) {}

  bool jump_to(int64_t record) override {
    if (record != position()) start_at(record, producer_of(rows_.select(Slice{record})));
    return true;
  }

  double fraction() const override {
    return static_cast<double>(position()) /
           static_cast<double>(std::max<int64_t>(rows_.size(), 1));
  }

 private:
  static BatchProducer producer_of(const Dataset& rows) {
    return [batches = rows.batches()](int64_t) { return InputBatch{unwrap(batches->Next())}; };
  }

  Dataset rows_;
};

}  // namespace

std::unique_ptr<Source> scan_source(BatchScan scan, const InputFile& input,
                                    std::function<int64_t()> count_rows) {
  return std::make_unique<BatchSource>(
      [next = std::move(scan.next)](int64_t) { return InputBatch{next()}; },
      [&input, position = std::move(scan.file_position)] { return fraction_of(input, position()); },
      false, std::move(count_rows));
}

std::unique_ptr<Source> aligned_source(const InputFile& input) {
  const auto store_at = [](const std::string& path) {
    return shard_store(survey_files({{path}}, path));
  };
  std::vector<StorePtr> parts = {store_at(input.location)};
  Manifest columns{.schema = parts[0]->schema()};
  for (const std::string& path : input.sides) {
    if (parts.emplace_back(store_at(path))->size() != parts[0]->size())
      fail<DataError>("{} does not have the rows of {}", path, input.location);
    columns.added.push_back({.schema = parts.back()->schema()});
  }
  return std::make_unique<ViewSource>(
      Dataset(aligned_store(std::move(parts), whole_schema(columns))));
}

std::unique_ptr<Source> program_source(const InputFile& input) {
  if (auto rows = input.input.reader ? unread_rows(*input.input.reader) : std::nullopt)
    return std::make_unique<ViewSource>(std::move(*rows));
  const auto next = [&input](int64_t max_rows) {
    const Input& from = input.input;
    InputBatch batch = from.producer ? from.producer(max_rows)
                                     : InputBatch{unwrap(from.reader->Next(), input.name)};
    if (batch.rows) check(batch.rows->Validate(), input.name);
    return batch;
  };
  return std::make_unique<BatchSource>(next, nullptr, input.input.producer != nullptr);
}

}  // namespace shardsmith
