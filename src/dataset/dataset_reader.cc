#include <arrow/array/array_base.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>

#include <numeric>

#include "columns/batch_sizer.h"
#include "columns/gather.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

constexpr int64_t kScanBytes = 8 << 20;

// Buffers alone would mislead where a few rows come with a large dictionary that all share.
int64_t bytes_in(const arrow::Table& table) {
  const int64_t held = arrow::util::TotalBufferSize(table);
  if (held < kScanBytes / 2) return held;
  int64_t bits = 0;
  for (const auto& column : table.columns()) {
    for (const auto& chunk : column->chunks())
      bits += weigh({chunk->data().get(), 0, chunk->length()});
  }
  return std::min(held, bits / 8);
}

class DatasetReader : public arrow::RecordBatchReader {
 public:
  explicit DatasetReader(Dataset rows) : rows_(std::move(rows)) {}

  const Dataset& rows() const { return rows_; }
  bool is_unread() const { return done_ == 0; }
  SchemaPtr schema() const override { return rows_.schema(); }

  arrow::Status ReadNext(BatchPtr* batch) override {
    *batch = batches_ ? unwrap(batches_->Next()) : nullptr;
    if (*batch || done_ == rows_.size()) return arrow::Status::OK();
    const int64_t count = next_count();
    const auto table = rows_.slice(done_, done_ + count);
    done_ += count;
    sizer_.accepts(count, bytes_in(*table));
    batches_.emplace(table);
    return batches_->ReadNext(batch);
  }

 private:
  // The last slice suggests a count, and the store says if the coming rows are far heavier.
  int64_t next_count() {
    std::vector<int> columns(schema()->num_fields());
    std::iota(columns.begin(), columns.end(), 0);
    for (BatchSizer trial = sizer_;;) {
      const int64_t count = trial.rows(rows_.size() - done_);
      const RowRange range{done_, done_ + count};
      if (trial.accepts(count, rows_.store()->decoded_bytes({&range, 1}, columns, 2 * kScanBytes)))
        return count;
    }
  }

  Dataset rows_;
  std::optional<arrow::TableBatchReader> batches_;
  int64_t done_ = 0;
  BatchSizer sizer_{kScanBytes, 1 << 18};
};

}  // namespace

Origins origins_of(const arrow::RecordBatchReader& batches) {
  Origins origins;
  if (const auto* const reader = dynamic_cast<const DatasetReader*>(&batches)) {
    reader->rows().store()->add_origins(origins);
  }
  return origins;
}

std::optional<Dataset> unread_rows(const arrow::RecordBatchReader& batches) {
  const auto* const reader = dynamic_cast<const DatasetReader*>(&batches);
  return reader != nullptr && reader->is_unread() ? std::optional(reader->rows()) : std::nullopt;
}

std::shared_ptr<arrow::RecordBatchReader> Dataset::batches() const {
  return std::make_shared<DatasetReader>(*this);
}

}  // namespace shardsmith
