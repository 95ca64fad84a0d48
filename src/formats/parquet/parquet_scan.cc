#include "formats/parquet/parquet_scan.h"

#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>

#include <algorithm>
#include <utility>

#include "formats/expansion.h"

namespace shardsmith {
namespace {

class ParquetScan {
 public:
  ParquetScan(const BufferPtr& contents, const std::string& name)
      : subject_(name + " cannot be read as Parquet"), bytes_(contents->size()) {
    parquet::ReaderProperties pages(pool_for_file_of(bytes_));
    pages.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties columns(false);
    columns.set_pre_buffer(false);
    columns.set_arrow_extensions_enabled(true);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(std::make_shared<arrow::io::BufferReader>(contents), pages), subject_);
    file_ = unwrap(builder.properties(columns)->Build(), subject_);
    metadata_ = file_->parquet_reader()->metadata();
  }

  BatchPtr next() {
    try {
      while (batches_ || start_group()) {
        if (BatchPtr batch = unwrap(batches_->Next(), subject_)) {
          rows_ += batch->num_rows();
          return validated(std::move(batch), subject_);
        }
        batches_.reset();
        if (rows_ != promised_rows_) {
          fail<DataError>("{}: rows are missing from a row group", subject_);
        }
      }
    } catch (const parquet::ParquetException& error) {
      fail<DataError>("{}: {}", subject_, error.what());
    }
    return nullptr;
  }

  int64_t file_position() const {
    const auto all = static_cast<double>(std::max<int64_t>(metadata_->num_rows(), 1));
    return static_cast<int64_t>(static_cast<double>(rows_) / all * static_cast<double>(bytes_));
  }

 private:
  bool start_group() {
    if (group_ == metadata_->num_row_groups()) return false;
    constexpr int64_t kBatchBytes = 4 << 20;
    const auto group = metadata_->RowGroup(group_);
    const int64_t row_bytes = group->total_byte_size() / std::max<int64_t>(group->num_rows(), 1);
    file_->set_batch_size(
        std::clamp<int64_t>(kBatchBytes / std::max<int64_t>(row_bytes, 1), 1, 8192));
    promised_rows_ += group->num_rows();
    batches_ = unwrap(file_->GetRecordBatchReader({group_++}), subject_);
    return true;
  }

  std::string subject_;
  int64_t bytes_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  int group_ = 0;
  int64_t rows_ = 0;
  int64_t promised_rows_ = 0;
};

}  // namespace

BatchScan scan_parquet(const BufferPtr& contents, const std::string& name) {
  const auto scan = std::make_shared<ParquetScan>(contents, name);
  return {[scan] { return scan->next(); }, [scan] { return scan->file_position(); }};
}

}  // namespace shardsmith
