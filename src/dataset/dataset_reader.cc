#include <arrow/table.h>
#include <arrow/util/byte_size.h>

#include "base/fail.h"
#include "columns/batch.h"
#include "dataset/row_store.h"
#include "shardsmith/dataset.h"

namespace shardsmith {
namespace {

// Its slices grow or shrink to about this size.
constexpr int64_t kScanBytes = 8 << 20;

class DatasetReader : public arrow::RecordBatchReader {
 public:
  explicit DatasetReader(Dataset rows) : rows_(std::move(rows)) {}

  const Dataset& rows() const { return rows_; }
  SchemaPtr schema() const override { return rows_.schema(); }

  arrow::Status ReadNext(BatchPtr* batch) override {
    *batch = batches_ ? unwrap(batches_->Next()) : nullptr;
    if (*batch || done_ == rows_.size()) return arrow::Status::OK();
    const int64_t begin = std::exchange(done_, std::min(done_ + step_, rows_.size()));
    const auto table = rows_.slice(begin, done_);
    step_ = arrow::util::TotalBufferSize(*table) < kScanBytes
                ? std::min<int64_t>(2 * step_, 1 << 18)
                : (step_ + 1) / 2;
    batches_.emplace(table);
    return batches_->ReadNext(batch);
  }

 private:
  Dataset rows_;
  std::optional<arrow::TableBatchReader> batches_;
  int64_t done_ = 0;
  int64_t step_ = 16;
};

}  // namespace

Origins origins_of(const arrow::RecordBatchReader& batches) {
  Origins origins;
  if (const auto* const reader = dynamic_cast<const DatasetReader*>(&batches)) {
    reader->rows().store()->add_origins(origins);
  }
  return origins;
}

std::shared_ptr<arrow::RecordBatchReader> Dataset::batches() const {
  return std::make_shared<DatasetReader>(*this);
}

}  // namespace shardsmith
