#include "formats/parquet/file_assembler.h"

#include <arrow/util/key_value_metadata.h>

#include <utility>

namespace shardsmith::pages {

using parquet::Encoding;

class FileAssembler::Group : public parquet::RowGroupWriter::Contents {
 public:
  explicit Group(FileAssembler& file) : file_(file), metadata_(*file.footer_->AppendRowGroup()) {
    file.indexes_->AppendRowGroup();
  }

  parquet::ColumnWriter* NextColumn() override {
    end_column();
    parquet::ColumnChunkMetaDataBuilder* const chunk = metadata_.NextColumnChunk();
    const int column = current_column();
    const auto path = chunk->descr()->path();
    const parquet::WriterProperties& properties = *file_.properties_;
    writer_ = parquet::ColumnWriter::Make(
        chunk,
        parquet::PageWriter::Open(file_.sink_, properties.compression(path), chunk, -1, -1,
                                  properties.memory_pool(), false, nullptr, nullptr,
                                  properties.page_checksum_enabled(),
                                  file_.indexes_->GetColumnIndexBuilder(column),
                                  file_.indexes_->GetOffsetIndexBuilder(column)),
        &properties);
    return writer_.get();
  }

  void add_column(const EncodedChunk& chunk) {
    end_column();
    parquet::ColumnChunkMetaDataBuilder& metadata = *metadata_.NextColumnChunk();
    parquet::OffsetIndexBuilder& index = *file_.indexes_->GetOffsetIndexBuilder(current_column());
    PARQUET_ASSIGN_OR_THROW(const int64_t start, file_.sink_->Tell());
    PARQUET_THROW_NOT_OK(file_.sink_->Write(chunk.dictionary_page));
    int64_t uncompressed = std::ssize(chunk.dictionary_page);
    const int64_t data_start = start + uncompressed;
    int64_t end = data_start;
    int64_t levels = 0;
    int32_t count = 0;
    rows_ = 0;
    for (const EncodedPages& run : chunk.data) {
      PARQUET_THROW_NOT_OK(file_.sink_->Write(run.bytes.view()));
      for (const auto [bytes, rows] : run.pages) {
        index.AddPage(end, bytes, rows_);
        end += bytes;
        rows_ += rows;
        ++count;
      }
      levels += run.levels;
      uncompressed += run.uncompressed_bytes;
    }
    index.Finish(0);
    const bool has_dictionary = !chunk.dictionary_page.empty();
    std::map<Encoding::type, int32_t> dictionaries;
    if (has_dictionary) dictionaries[Encoding::PLAIN] = 1;
    metadata.Finish(levels, has_dictionary ? start : 0, -1, data_start, end - start, uncompressed,
                    has_dictionary, false, dictionaries,
                    {{has_dictionary ? Encoding::RLE_DICTIONARY : Encoding::PLAIN, count}});
    bytes_ += uncompressed;
  }

  void Close() override {
    if (std::exchange(closed_, true)) return;
    end_column();
    metadata_.set_num_rows(rows_);
    metadata_.Finish(bytes_);
    file_.rows_ += rows_;
  }

  int num_columns() const override { return metadata_.num_columns(); }
  int64_t num_rows() const override { return rows_; }
  int current_column() const override { return metadata_.current_column(); }
  int64_t total_bytes_written() const override { return bytes_; }

  // The rest is for row groups that are buffered.
  bool buffered() const override { return false; }
  parquet::ColumnWriter* column(int /*number*/) override { return nullptr; }
  int64_t total_compressed_bytes() const override { return 0; }
  int64_t total_compressed_bytes_written() const override { return 0; }
  parquet::RowGroupWriter::BufferedStats EstimatedBufferedStats() const override { return {}; }

 private:
  void end_column() {
    if (const auto writer = std::exchange(writer_, nullptr)) {
      bytes_ += writer->Close();
      rows_ = writer->rows_written();
    }
  }

  FileAssembler& file_;
  parquet::RowGroupMetaDataBuilder& metadata_;
  std::shared_ptr<parquet::ColumnWriter> writer_;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
  bool closed_ = false;
};

FileAssembler::FileAssembler(std::shared_ptr<arrow::io::OutputStream> sink,
                             const parquet::FileMetaData& model,
                             std::shared_ptr<parquet::WriterProperties> properties)
    : Contents(std::static_pointer_cast<parquet::schema::GroupNode>(model.schema()->schema_root()),
               model.key_value_metadata()),
      sink_(std::move(sink)),
      properties_(std::move(properties)),
      footer_(parquet::FileMetaDataBuilder::Make(&schema_, properties_)),
      indexes_(parquet::PageIndexBuilder::Make(&schema_)) {
  PARQUET_THROW_NOT_OK(sink_->Write(parquet::kParquetMagic, sizeof parquet::kParquetMagic));
}

FileAssembler::~FileAssembler() = default;

void FileAssembler::add_column(const EncodedChunk& chunk) { group_->add_column(chunk); }

void FileAssembler::end_group() {
  if (group_ != nullptr) group_->Close();
}

parquet::RowGroupWriter* FileAssembler::AppendRowGroup() {
  end_group();
  auto group = std::make_unique<Group>(*this);
  group_ = group.get();
  group_writer_ = std::make_unique<parquet::RowGroupWriter>(std::move(group));
  ++groups_;
  return group_writer_.get();
}

parquet::RowGroupWriter* FileAssembler::AppendBufferedRowGroup() {
  throw parquet::ParquetException("row groups are written column by column");
}

void FileAssembler::AddKeyValueMetadata(
    const std::shared_ptr<const arrow::KeyValueMetadata>& more) {
  key_value_metadata_ = key_value_metadata_ ? key_value_metadata_->Merge(*more) : more;
}

void FileAssembler::Close() {
  if (sink_->closed()) return;
  end_group();
  indexes_->Finish();
  const auto written = indexes_->WriteTo(sink_.get());
  footer_->SetIndexLocations(parquet::IndexKind::kColumnIndex, written.column_index_locations);
  footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex, written.offset_index_locations);
  file_metadata_ = footer_->Finish(key_value_metadata_);
  parquet::WriteFileMetaData(*file_metadata_, sink_.get());
}

}  // namespace shardsmith::pages
