#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/type_traits.h>
#include <parquet/arrow/writer.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "columns/conform.h"
#include "columns/tokens.h"
#include "formats/hashed_stream.h"
#include "formats/parquet/chunk_encoder.h"
#include "formats/parquet/file_assembler.h"
#include "formats/parquet/parquet_file.h"

namespace shardsmith {
namespace {

using arrow::Compression;
using Builder = parquet::WriterProperties::Builder;

constexpr std::string_view kUnwritable =
    "these rows cannot be written as Parquet, though --format arrow takes any";

constexpr int64_t kGroupBytes = 64 << 20;
// Text is encoded while it is in the processor's cache, and written while the next is made.
constexpr int64_t kTextBatchBytes = 3 << 20;
constexpr int64_t kTextGroupBytes = 16 << 20;
constexpr int64_t kGroupRows = 1 << 20;
constexpr int64_t kSampleBytes = 2 << 20;
constexpr double kGrowthAllowed = 1.13;

struct Layout {
  bool dictionary;
  /// Of integers, or of the lengths of byte arrays. Byte-stream-split would be quicker for
  /// integers, but DuckDB 1.5 refuses that.
  bool delta;
  Compression::type codec;
};

// From the quickest to read to the slowest.
constexpr std::array<Layout, 6> kLayouts = {{{false, false, Compression::UNCOMPRESSED},
                                             {true, false, Compression::UNCOMPRESSED},
                                             {false, false, Compression::LZ4},
                                             {false, true, Compression::UNCOMPRESSED},
                                             {false, true, Compression::LZ4},
                                             {false, false, Compression::ZSTD}}};

void apply(const Layout& layout, const parquet::ColumnDescriptor& leaf, Builder& builder) {
  const bool integers =
      leaf.physical_type() == parquet::Type::INT32 || leaf.physical_type() == parquet::Type::INT64;
  builder.compression(leaf.path(), layout.codec);
  if (!layout.dictionary) builder.disable_dictionary(leaf.path());
  if (layout.delta && integers) {
    builder.encoding(leaf.path(), parquet::Encoding::DELTA_BINARY_PACKED);
  }
  if (leaf.physical_type() != parquet::Type::BYTE_ARRAY || layout.dictionary) return;
  if (layout.delta) builder.encoding(leaf.path(), parquet::Encoding::DELTA_LENGTH_BYTE_ARRAY);
  // The least and greatest of free text tell a query nothing, and each small page would store them.
  builder.disable_statistics(leaf.path());
}

std::shared_ptr<parquet::ArrowWriterProperties> arrow_properties() {
  return parquet::ArrowWriterProperties::Builder().store_schema()->build();
}

// The footer that the rows would get.
std::shared_ptr<parquet::FileMetaData> try_writing(const arrow::RecordBatch& sample,
                                                   Builder builder) {
  const auto writer =
      unwrap(parquet::arrow::FileWriter::Open(*sample.schema(), arrow::default_memory_pool(),
                                              std::make_shared<arrow::io::MockOutputStream>(),
                                              builder.build(), arrow_properties()),
             kUnwritable);
  check(writer->WriteRecordBatch(sample), kUnwritable);
  check(writer->Close(), kUnwritable);
  return writer->metadata();
}

// How Arrow's writer is to write these columns of a shard that starts with this batch.
//
// The first rows are written once as pyarrow would write them, and once in each of a few layouts.
// Each leaf column then takes the layout that is quickest to read a row from, among those that are
// nearly as small as pyarrow's.
Builder choose_properties(const arrow::RecordBatch& batch, const std::vector<int>& columns) {
  const int64_t rows = rows_within(batch, 0, batch.num_rows(), 8 * kSampleBytes);
  const auto sample = unwrap(batch.Slice(0, std::max<int64_t>(rows, 1))->SelectColumns(columns));
  const auto usual = try_writing(*sample, *Builder().compression(Compression::SNAPPY));
  const auto usual_group = usual->RowGroup(0);
  const parquet::SchemaDescriptor& leaves = *usual->schema();

  // Arrow ends a page only between writes of this many values.
  int64_t values_at_once = 128;
  for (int i = 0; i < leaves.num_columns(); ++i) {
    const auto chunk = usual_group->ColumnChunk(i);
    const int64_t value_bytes =
        chunk->total_uncompressed_size() / std::max<int64_t>(chunk->num_values(), 1);
    values_at_once = std::clamp<int64_t>(pages::kPageBytes / 4 / std::max<int64_t>(value_bytes, 1),
                                         1, values_at_once);
  }
  Builder chosen;
  chosen.data_pagesize(pages::kPageBytes)
      ->write_batch_size(values_at_once)
      ->max_statistics_size(64);
  chosen.enable_write_page_index()->enable_page_checksum()->set_size_statistics_level(
      parquet::SizeStatisticsLevel::None);

  std::vector<std::optional<Layout>> choices(leaves.num_columns());
  std::vector<std::pair<double, Layout>> smallest(leaves.num_columns(), {1e30, kLayouts[0]});
  const Builder base = chosen;
  for (const Layout& layout : kLayouts) {
    if (std::ranges::all_of(choices, &std::optional<Layout>::has_value)) break;
    Builder builder = base;
    for (int i = 0; i < leaves.num_columns(); ++i) apply(layout, *leaves.Column(i), builder);
    const auto trial = try_writing(*sample, builder);
    for (int i = 0; i < leaves.num_columns(); ++i) {
      const auto size =
          static_cast<double>(trial->RowGroup(0)->ColumnChunk(i)->total_compressed_size());
      // A sample of distinct values pays for a dictionary that the usual writer soon gives up.
      const auto reference = usual_group->ColumnChunk(i);
      const int64_t entries =
          reference->has_dictionary_page()
              ? reference->data_page_offset() - reference->dictionary_page_offset()
              : 0;
      const bool distinct = 3 * entries > 2 * reference->total_compressed_size();
      const auto allowed =
          kGrowthAllowed *
          static_cast<double>(distinct ? entries : reference->total_compressed_size());
      if (layout.dictionary && distinct) continue;
      if (!choices[i] && size <= allowed) choices[i] = layout;
      if (size < smallest[i].first) smallest[i] = {size, layout};
    }
  }
  for (int i = 0; i < leaves.num_columns(); ++i) {
    apply(choices[i].value_or(smallest[i].second), *leaves.Column(i), chosen);
  }
  return chosen;
}

// Arrow writes a fixed-size list of no elements as a list of one, so it is given a plain list.
FieldPtr writable(const FieldPtr& field) {
  const arrow::DataType& type = *field->type();
  arrow::FieldVector children(type.fields().size());
  std::ranges::transform(type.fields(), children.begin(), writable);
  switch (type.id()) {
    case arrow::Type::FIXED_SIZE_LIST:
      return field->WithType(
          list_size(type) == 0
              ? arrow::list(children[0])
              : arrow::fixed_size_list(children[0], static_cast<int32_t>(list_size(type))));
    case arrow::Type::LIST:
      return field->WithType(arrow::list(children[0]));
    case arrow::Type::LARGE_LIST:
      return field->WithType(arrow::large_list(children[0]));
    case arrow::Type::STRUCT:
      return field->WithType(arrow::struct_(children));
    default:
      return field;
  }
}

// Beside tokens, long text is compressed for speed rather than for size.
std::unique_ptr<pages::ChunkEncoder> own_encoder(const arrow::RecordBatch& batch, int column,
                                                 int threads) {
  constexpr int64_t kLongText = 100;
  const arrow::Field& field = *batch.schema()->field(column);
  const int tokens = find_token_column(*batch.schema());
  if (column == tokens && arrow::is_var_length_list(field.type()->id())) {
    const arrow::DataType& id = *field.type()->field(0)->type();
    const bool fits = arrow::is_unsigned_integer(id.id()) && id.byte_width() <= 4;
    return fits ? pages::token_encoder(field) : nullptr;
  }
  if (tokens < 0 || !arrow::is_string(field.type()->id())) return nullptr;
  const int64_t bits = weigh(*unwrap(batch.SelectColumns({column})), 0, batch.num_rows());
  return bits >= 8 * kLongText * batch.num_rows() ? pages::text_encoder(field, threads) : nullptr;
}

class ParquetWriter : public ShardFileWriter {
 public:
  ParquetWriter(io::OutputFile file, const SchemaPtr& schema, int threads)
      : stream_(std::make_shared<HashedStream>(std::move(file))),
        threads_(threads),
        has_tokens_(find_token_column(*schema) >= 0),
        footer_bytes_(500 + (5 * unwrap(arrow::ipc::SerializeSchema(*schema))->size())) {
    if (schema->num_fields() == 0) fail<DataError>("{}: they have no column", kUnwritable);
    schema_ = arrow::schema(
        writable(arrow::field("", arrow::struct_(schema->fields())))->type()->fields(),
        schema->metadata());
  }

  // Arrow's writer finishes its file when it is destroyed, which an abandoned one must not.
  ~ParquetWriter() override { stream_->abandon(); }

  void write(const BatchPtr& given) override {
    const BatchPtr batch = conform(given, schema_);
    if (!writer_) open(*batch);
    for (size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].encoder) {
        columns_[i].encoder->add(*batch->column_data()[i]);
      } else {
        columns_[i].held.push_back(batch->column(static_cast<int>(i)));
      }
    }
    group_bytes_ += weigh(*batch, 0, batch->num_rows()) / 8;
    group_rows_ += batch->num_rows();
    const int64_t most = has_tokens_ ? kTextGroupBytes : kGroupBytes;
    if (group_bytes_ >= most || group_rows_ >= kGroupRows) end_group();
  }

  int64_t batch_bytes() const override { return has_tokens_ ? kTextBatchBytes : kBatchBytes; }

  // Page headers and indexes are taken to add a fiftieth.
  int64_t size_with_empty_batch() const override {
    return footer_bytes_ + ((stream_->size() + group_bytes_) / 50 * 51);
  }

  Finished finish() override {
    if (group_rows_ > 0) end_group();
    stream_->check_written(writer_->Close(), kUnwritable);
    return stream_->finish();
  }

 private:
  struct Column {
    std::unique_ptr<pages::ChunkEncoder> encoder;
    /// Without an encoder: the row group's rows, for Arrow's writer.
    arrow::ArrayVector held;
  };

  template <typename Action>
  void assemble(const Action& action) {
    try {
      action();
    } catch (const parquet::ParquetException& error) {
      stream_->check_written(arrow::Status::IOError(error.what()), kUnwritable);
    }
  }

  void open(const arrow::RecordBatch& first) {
    std::vector<int> others;
    for (int i = 0; i < first.num_columns(); ++i) {
      // Properties go by name, so a column that shares its name must be written like the other.
      const bool named = schema_->GetFieldIndex(first.column_name(i)) >= 0;
      columns_.push_back({named ? own_encoder(first, i, threads_) : nullptr});
      if (!columns_.back().encoder) others.push_back(i);
    }
    Builder properties;
    if (!others.empty()) properties = choose_properties(first, others);
    for (int i = 0; i < first.num_columns(); ++i) {
      const auto& encoder = columns_[i].encoder;
      if (encoder) properties.compression(first.column_name(i), encoder->codec());
    }
    const auto model = try_writing(*first.Slice(0, 0), {});
    auto file = std::make_unique<parquet::ParquetFileWriter>();
    assemble([&] {
      auto assembler = std::make_unique<pages::FileAssembler>(stream_, *model, properties.build());
      assembler_ = assembler.get();
      file->Open(std::move(assembler));
    });
    check(parquet::arrow::FileWriter::Make(arrow::default_memory_pool(), std::move(file), schema_,
                                           arrow_properties(), &writer_),
          kUnwritable);
  }

  void end_group() {
    stream_->check_written(writer_->NewRowGroup(), kUnwritable);
    for (Column& column : columns_) {
      if (column.encoder) {
        assemble([&] { assembler_->add_column(column.encoder->finish()); });
      } else {
        const auto rows = std::make_shared<arrow::ChunkedArray>(std::exchange(column.held, {}));
        stream_->check_written(writer_->WriteColumnChunk(rows), kUnwritable);
      }
    }
    group_bytes_ = group_rows_ = 0;
  }

  SchemaPtr schema_;
  std::shared_ptr<HashedStream> stream_;
  int threads_;
  bool has_tokens_;
  int64_t footer_bytes_;
  std::vector<Column> columns_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  /// Owned by the writer.
  pages::FileAssembler* assembler_ = nullptr;
  /// The rows that are not yet written, and their size in memory.
  int64_t group_rows_ = 0;
  int64_t group_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ShardFileWriter> parquet_writer(io::OutputFile file, const SchemaPtr& schema,
                                                int threads) {
  return std::make_unique<ParquetWriter>(std::move(file), schema, threads);
}

}  // namespace shardsmith
