#include "formats/parquet/parquet_scan.h"

#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>

#include <algorithm>
#include <list>
#include <utility>

#include "columns/batch_sizer.h"
#include "columns/conform.h"
#include "columns/widen.h"
#include "formats/expansion.h"
#include "formats/parquet/column_chunk.h"
#include "formats/parquet/parquet_file.h"

namespace shardsmith {
namespace {

// What rows of one group will take once decoded, known before Arrow's reader decodes them.
class GroupWeights {
 public:
  GroupWeights(const BufferPtr& contents, const parquet::RowGroupMetaData& group) {
    for (int i = 0; i < group.num_columns() && group.num_rows() > 0; ++i) {
      const pages::Leaf leaf = pages::describe(group.schema()->Column(i));
      const auto chunk = group.ColumnChunk(i);
      try {
        if (may_mislead(std::string_view(*contents), leaf, *chunk)) {
          chunks_.emplace_back(io::FileBytes(contents), leaf, *chunk, group.num_rows());
          continue;
        }
      } catch (const DataError&) {  // NOLINT(bugprone-empty-catch)
        // Arrow reads it, or says why not.
      }
      row_bytes_ += std::max(static_cast<double>(chunk->total_uncompressed_size()),
                             static_cast<double>(chunk->num_values()) * leaf.width) /
                    static_cast<double>(group.num_rows());
    }
  }

  int64_t weigh(RowRange range) {
    double bytes = row_bytes_ * static_cast<double>(range.end - range.begin);
    std::erase_if(chunks_, [&](const pages::ColumnChunk& chunk) {
      try {
        bytes += chunk.weigh(range);
        return false;
      } catch (const DataError&) {
        row_bytes_ += chunk.row_bytes();
        return true;
      }
    });
    return static_cast<int64_t>(std::clamp(bytes, 0.0, 1e18));
  }

 private:
  // Whether a batch may be far heavier than the footer's average. Looking closer can mean expanding
  // a dictionary or levels twice, so it is not done for a small chunk with few repeats.
  static bool may_mislead(std::string_view file, const pages::Leaf& leaf,
                          const parquet::ColumnChunkMetaData& chunk) {
    if (leaf.width > 0 && leaf.max_repetition == 0) return false;
    const auto stored = static_cast<double>(chunk.total_uncompressed_size());
    auto values = static_cast<double>(chunk.num_values());
    if (leaf.width == 0 && chunk.has_dictionary_page()) {
      file.remove_prefix(std::min<size_t>(chunk.dictionary_page_offset(), file.size()));
      const pages::PageHeader first = pages::take_page(file);
      if (first.kind == pages::PageHeader::kDictionary && first.values <= values)
        values -= first.values - 1;
    }
    return stored > 16 << 20 || values * (leaf.width > 0 ? leaf.width : stored) > 16 * stored;
  }

  std::list<pages::ColumnChunk> chunks_;
  double row_bytes_ = 0;
};

class ParquetScan {
 public:
  ParquetScan(const BufferPtr& contents, const std::string& name)
      : subject_(name + " cannot be read as Parquet"), contents_(contents) {
    parquet::ReaderProperties reading(pool_for_file_of(contents->size()));
    reading.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties columns(false);
    columns.set_pre_buffer(false);
    columns.set_arrow_extensions_enabled(true);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(std::make_shared<arrow::io::BufferReader>(contents), reading), subject_);
    file_ = unwrap(builder.properties(columns)->Build(), subject_);
    metadata_ = file_->parquet_reader()->metadata();
    find_far_dates();
  }

  BatchPtr next() {
    try {
      while (batches_ || start_group()) {
        size_next_batch();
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
    return static_cast<int64_t>(static_cast<double>(rows_) / all *
                                static_cast<double>(contents_->size()));
  }

 private:
  // Arrow's reader has one unit for all INT96 columns, and wraps what does not fit. Those with
  // dates that nanoseconds do not reach are taken from our own.
  void find_far_dates() {
    bool has_int96 = false;
    for (int i = 0; i < metadata_->num_columns() && !has_int96; ++i)
      has_int96 = metadata_->schema()->Column(i)->physical_type() == parquet::Type::INT96;
    if (!has_int96) return;
    naming_errors([&] { own_ = open_parquet(io::FileBytes(contents_), contents_); });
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
    const auto group = metadata_->RowGroup(group_);
    weights_ = std::make_unique<GroupWeights>(contents_, *group);
    group_start_ = rows_;
    promised_rows_ += group->num_rows();
    batches_ = unwrap(file_->GetRecordBatchReader({group_++}), subject_);
    return true;
  }

  // Arrow's reader looks the size up anew for each batch.
  void size_next_batch() {
    const int64_t done = rows_ - group_start_;
    for (bool fits = rows_ >= promised_rows_; !fits;) {
      const int64_t rows = sizer_.rows(promised_rows_ - rows_);
      file_->set_batch_size(rows);
      fits = sizer_.accepts(rows, weights_->weigh({done, done + rows}));
    }
  }

  std::string subject_;
  BufferPtr contents_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::unique_ptr<ShardFile> own_;
  std::vector<int> far_columns_;
  std::unique_ptr<GroupWeights> weights_;
  BatchSizer sizer_{4 << 20, 8192};
  int group_ = 0;
  int64_t group_start_ = 0;
  int64_t rows_ = 0;
  int64_t promised_rows_ = 0;
};

}  // namespace

BatchScan scan_parquet(const BufferPtr& contents, const std::string& name) {
  const auto scan = std::make_shared<ParquetScan>(contents, name);
  return {[scan] { return scan->next(); }, [scan] { return scan->file_position(); }};
}

}  // namespace shardsmith
