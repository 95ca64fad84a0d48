#include "formats/parquet/parquet_scan.h"

#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>

#include <algorithm>
#include <utility>

#include "columns/conform.h"
#include "columns/widen.h"
#include "formats/expansion.h"
#include "formats/parquet/parquet_file.h"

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
    find_far_dates(contents);
  }

  BatchPtr next() {
    try {
      while (batches_ || start_group()) {
        if (BatchPtr batch = unwrap(batches_->Next(), subject_)) {
          for (const int column : far_columns_) batch = with_own_column(*batch, column);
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
  // Arrow's reader has one unit for all INT96 columns, and wraps what does not fit. Those with
  // dates that nanoseconds do not reach are taken from our own.
  void find_far_dates(const BufferPtr& contents) {
    bool has_int96 = false;
    for (int i = 0; i < metadata_->num_columns(); ++i)
      has_int96 =
          has_int96 || metadata_->schema()->Column(i)->physical_type() == parquet::Type::INT96;
    if (!has_int96) return;
    naming_errors([&] { own_ = open_parquet(io::FileBytes(contents), contents); });
    for (int column = 0; const auto& field : file_->manifest().schema_fields) {
      if (!unpacked(own_->schema()->field(column)->type())->Equals(unpacked(field.field->type())))
        far_columns_.push_back(column);
      ++column;
    }
  }

  BatchPtr with_own_column(const arrow::RecordBatch& batch, int column) const {
    if (batch.num_rows() == 0) return batch.Slice(0);
    if (rows_ + batch.num_rows() > own_->groups().start(group_))
      fail<DataError>("{}: a row group has more rows than are listed", subject_);
    const FieldPtr& field = own_->schema()->field(column);
    const int64_t begin = rows_ - own_->groups().start(group_ - 1);
    const RowRange range{begin, begin + batch.num_rows()};
    arrow::ArrayVector parts;
    naming_errors([&] {
      for (const ShardFile::Work& work : own_->decode(group_ - 1, column, {&range, 1})) {
        for (const DataPtr& part : work.run())
          parts.push_back(arrow::MakeArray(conform(part, field->type())));
      }
    });
    return unwrap(batch.SetColumn(column, field, unwrap(arrow::Concatenate(parts), subject_)),
                  subject_);
  }

  void naming_errors(const std::function<void()>& action) const {
    try {
      action();
    } catch (const DataError& error) {
      fail<DataError>("{}: {}", subject_, error.what());
    }
  }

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
  std::unique_ptr<ShardFile> own_;
  std::vector<int> far_columns_;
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
