// The first rows are written once as pyarrow would write them, and once in each of a few layouts.
// Each leaf column then takes the layout that is quickest to read a row from, among those that are
// nearly as small as pyarrow's.

#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "columns/conform.h"
#include "formats/hashed_stream.h"
#include "formats/parquet/parquet_file.h"

namespace shardsmith {
namespace {

using Builder = parquet::WriterProperties::Builder;
using Codec = arrow::Compression;

constexpr std::string_view kSubject =
    "these rows cannot be written as Parquet, though --format arrow takes any";
constexpr int64_t kPageBytes = 4 << 10;
constexpr int64_t kGroupBytes = 64 << 20;
constexpr int64_t kGroupRows = 1 << 20;
constexpr int64_t kSampleBytes = 2 << 20;
constexpr double kGrowthAllowed = 1.13;

struct Layout {
  bool dictionary;
  /// Of integers, or of the lengths of byte arrays. Byte-stream-split would be quicker for
  /// integers,
  /// but DuckDB 1.5 refuses that.
  bool delta;
  Codec::type codec;
};

// From the quickest to read to the slowest.
constexpr std::array<Layout, 6> kLayouts = {{{false, false, Codec::UNCOMPRESSED},
                                             {true, false, Codec::UNCOMPRESSED},
                                             {false, false, Codec::LZ4},
                                             {false, true, Codec::UNCOMPRESSED},
                                             {false, true, Codec::LZ4},
                                             {false, false, Codec::ZSTD}}};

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

std::unique_ptr<parquet::arrow::FileWriter> open_writer(
    const arrow::Schema& schema, std::shared_ptr<arrow::io::OutputStream> stream,
    Builder& builder) {
  return unwrap(parquet::arrow::FileWriter::Open(
                    schema, arrow::default_memory_pool(), std::move(stream), builder.build(),
                    parquet::ArrowWriterProperties::Builder().store_schema()->build()),
                kSubject);
}

std::shared_ptr<parquet::FileMetaData> try_writing(const arrow::RecordBatch& sample,
                                                   Builder builder) {
  const auto writer =
      open_writer(*sample.schema(), std::make_shared<arrow::io::MockOutputStream>(), builder);
  check(writer->WriteRecordBatch(sample), kSubject);
  check(writer->Close(), kSubject);
  return writer->metadata();
}

Builder choose_properties(const arrow::RecordBatch& batch) {
  const auto sample = batch.Slice(
      0, std::max<int64_t>(1, rows_within(batch, 0, batch.num_rows(), 8 * kSampleBytes)));
  const auto usual = try_writing(*sample, *Builder().compression(Codec::SNAPPY));
  const auto usual_group = usual->RowGroup(0);
  const parquet::SchemaDescriptor& leaves = *usual->schema();

  // Arrow ends a page only between writes of this many values.
  int64_t values_at_once = 128;
  for (int i = 0; i < leaves.num_columns(); ++i) {
    const auto chunk = usual_group->ColumnChunk(i);
    const int64_t value_bytes =
        chunk->total_uncompressed_size() / std::max<int64_t>(chunk->num_values(), 1);
    values_at_once =
        std::clamp<int64_t>(kPageBytes / 4 / std::max<int64_t>(value_bytes, 1), 1, values_at_once);
  }
  Builder chosen;
  chosen.data_pagesize(kPageBytes)
      ->write_batch_size(values_at_once)
      ->max_row_group_length(kGroupRows)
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

class ParquetWriter : public ShardFileWriter {
 public:
  ParquetWriter(io::OutputFile file, const SchemaPtr& schema)
      : stream_(std::make_shared<HashedStream>(std::move(file))),
        footer_bytes_(500 + (5 * unwrap(arrow::ipc::SerializeSchema(*schema))->size())) {
    if (schema->num_fields() == 0) fail<DataError>("{}: they have no column", kSubject);
    schema_ = arrow::schema(
        writable(arrow::field("", arrow::struct_(schema->fields())))->type()->fields(),
        schema->metadata());
  }

  // Arrow's writer finishes its file when it is destroyed, which an abandoned one must not.
  ~ParquetWriter() override { stream_->abandon(); }

  void write(const BatchPtr& given) override {
    const BatchPtr batch = conform(given, schema_);
    if (!writer_) {
      Builder properties = choose_properties(*batch);
      writer_ = open_writer(*batch->schema(), stream_, properties);
    }
    if (group_bytes_ >= kGroupBytes) {
      stream_->check_written(writer_->NewBufferedRowGroup(), kSubject);
      group_bytes_ = 0;
    }
    stream_->check_written(writer_->WriteRecordBatch(*batch), kSubject);
    group_bytes_ += weigh(*batch, 0, batch->num_rows()) / 8;
  }

  // Page headers and indexes are taken to add a fiftieth.
  int64_t size_with_empty_batch() const override {
    return footer_bytes_ + ((stream_->size() + group_bytes_) / 50 * 51);
  }

  Finished finish() override {
    stream_->check_written(writer_->Close(), kSubject);
    return stream_->finish();
  }

 private:
  SchemaPtr schema_;
  std::shared_ptr<HashedStream> stream_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  int64_t footer_bytes_;
  /// The rows that Arrow's writer still holds, by their size in memory.
  int64_t group_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ShardFileWriter> parquet_writer(io::OutputFile file, const SchemaPtr& schema) {
  return std::make_unique<ParquetWriter>(std::move(file), schema);
}

}  // namespace shardsmith
