#pragma once

#include <arrow/io/interfaces.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>
#include <parquet/page_index.h>

#include <memory>

#include "formats/parquet/chunk_encoder.h"

namespace shardsmith::pages {

/// Lays out a Parquet file for Arrow's writer, as its own serializer would, but also takes column
/// chunks that we encoded. Columns come one after another. Throws ParquetException.
class FileAssembler : public parquet::ParquetFileWriter::Contents {
 public:
  /// The file gets the schema and the key-value metadata of `model`.
  FileAssembler(std::shared_ptr<arrow::io::OutputStream> sink, const parquet::FileMetaData& model,
                std::shared_ptr<parquet::WriterProperties> properties);
  ~FileAssembler() override;

  /// Writes the current row group's next column. The properties must state its codec.
  void add_column(const EncodedChunk& chunk);

  parquet::RowGroupWriter* AppendRowGroup() override;
  parquet::RowGroupWriter* AppendBufferedRowGroup() override;
  void Close() override;
  int64_t num_rows() const override { return rows_; }
  int num_columns() const override { return schema_.num_columns(); }
  int num_row_groups() const override { return groups_; }
  const std::shared_ptr<parquet::WriterProperties>& properties() const override {
    return properties_;
  }
  void AddKeyValueMetadata(const std::shared_ptr<const arrow::KeyValueMetadata>& more) override;

 private:
  class Group;
  void end_group();

  std::shared_ptr<arrow::io::OutputStream> sink_;
  std::shared_ptr<parquet::WriterProperties> properties_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> indexes_;
  std::unique_ptr<parquet::RowGroupWriter> group_writer_;
  /// What the group writer wraps and owns.
  Group* group_ = nullptr;
  int64_t rows_ = 0;
  int groups_ = 0;
};

}  // namespace shardsmith::pages
