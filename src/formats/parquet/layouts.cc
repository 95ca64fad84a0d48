// The first rows are written once as pyarrow would write them, and once in each of a few layouts.
// Each leaf column then takes the layout that is quickest to read a row from, among those that are
// nearly as small as pyarrow's.

#include "formats/parquet/layouts.h"

#include <arrow/io/memory.h>
#include <parquet/arrow/writer.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "formats/parquet/chunk_encoder.h"

namespace shardsmith::pages {
namespace {

using Codec = arrow::Compression;

constexpr int64_t kSampleBytes = 2 << 20;
constexpr double kGrowthAllowed = 1.13;

struct Layout {
  bool dictionary;
  /// Of integers, or of the lengths of byte arrays. Byte-stream-split would be quicker for
  /// integers, but DuckDB 1.5 refuses that.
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

}  // namespace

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

std::shared_ptr<parquet::ArrowWriterProperties> arrow_properties() {
  return parquet::ArrowWriterProperties::Builder().store_schema()->build();
}

Builder choose_properties(const arrow::RecordBatch& batch, const std::vector<int>& columns) {
  const int64_t rows = rows_within(batch, 0, batch.num_rows(), 8 * kSampleBytes);
  const auto sample = unwrap(batch.Slice(0, std::max<int64_t>(rows, 1))->SelectColumns(columns));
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
  chosen.data_pagesize(kPageBytes)->write_batch_size(values_at_once)->max_statistics_size(64);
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

}  // namespace shardsmith::pages
