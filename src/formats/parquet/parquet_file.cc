#include "formats/parquet/parquet_file.h"

#include <arrow/type_traits.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>

#include <map>
#include <utility>

#include "base/cache.h"
#include "base/units.h"
#include "columns/gather.h"
#include "formats/parquet/assemble.h"
#include "formats/parquet/column_chunk.h"
#include "formats/parquet/int96.h"

namespace shardsmith {
namespace {

using pages::ColumnChunk;
using ChunkPtr = std::shared_ptr<const ColumnChunk>;
using Chunks = std::map<int, ChunkPtr>;

// Enough to make a thread worth its start, and little enough to share out evenly.
constexpr int64_t kWorkCost = 512 << 10;

template <typename Action>
auto translating_errors(const Action& action) {
  try {
    return action();
  } catch (const parquet::ParquetException& error) {
    throw DataError(error.what());
  }
}

template <typename Visit>
void for_each_leaf(const parquet::arrow::SchemaField& field, const Visit& visit) {
  if (field.is_leaf()) visit(field.column_index);
  for (const auto& child : field.children) for_each_leaf(child, visit);
}

// A chunk whose footer does not count its pages is taken to have one, as DuckDB's mostly do.
GroupCost cost_of(const parquet::ColumnChunkMetaData& chunk, const pages::Leaf& leaf) {
  const auto within_reason = [](int64_t n) { return std::clamp<int64_t>(n, 1, int64_t{1} << 38); };
  const int64_t plain = within_reason(chunk.total_uncompressed_size());
  GroupCost cost{std::max(
      plain, within_reason(within_reason(chunk.num_values()) * std::min(leaf.width, 1 << 20)))};
  if (chunk.compression() == arrow::Compression::UNCOMPRESSED && leaf.width > 0 &&
      leaf.max_repetition == 0) {
    return cost;
  }
  int64_t pages = 0;
  for (const parquet::PageEncodingStats& kind : chunk.encoding_stats()) {
    if (kind.page_type != parquet::PageType::DICTIONARY_PAGE) pages += kind.count;
  }
  // An entry of the offset index takes about 12 bytes.
  const auto index = chunk.GetOffsetIndexLocation();
  if (pages <= 0) pages = index ? std::max(index->length / 12, 1) : 1;
  int64_t dictionary = 0;
  if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0) {
    const int64_t stored = within_reason(chunk.total_compressed_size());
    const int64_t own =
        within_reason(chunk.data_page_offset()) - within_reason(chunk.dictionary_page_offset());
    dictionary = static_cast<int64_t>(static_cast<__int128_t>(plain) *
                                      std::clamp<int64_t>(own, 0, stored) / stored);
  }
  // A dictionary of numbers that is not compressed is used where it lies.
  const bool is_free = chunk.compression() == arrow::Compression::UNCOMPRESSED && leaf.width > 0;
  cost.page_bytes = std::max(is_free ? 0 : dictionary, (plain - dictionary) / pages);
  return cost;
}

class ParquetFile : public ShardFile {
 public:
  ParquetFile(io::FileBytes file, BufferPtr tail) : file_(std::move(file)) {
    // A file ends in its footer, the footer's length, and "PAR1".
    if (tail->size() < 12 || !std::string_view(*tail).ends_with("PAR1"))
      throw DataError("it is cut off");
    std::memcpy(&footer_bytes_, tail->data() + tail->size() - 8, sizeof footer_bytes_);
    if (footer_bytes_ > file_.size() - 12) throw DataError("its footer is longer than it is");
    const int64_t length = int64_t{footer_bytes_} + 8;
    if (length > tail->size()) tail = file_.read(file_.size() - length, length);
    metadata_ =
        parquet::FileMetaData::Make(tail->data() + tail->size() - length, int64_t{footer_bytes_});

    parquet::ArrowReaderProperties properties(false);
    properties.set_arrow_extensions_enabled(true);
    check(parquet::arrow::SchemaManifest::Make(metadata_->schema(), metadata_->key_value_metadata(),
                                               properties, &manifest_));
    arrow::FieldVector fields;
    for (auto& field : manifest_.schema_fields) {
      pages::fit_int96_leaves(field, file_, *metadata_);
      fields.push_back(without_order(field.field));
    }
    schema_ = arrow::schema(std::move(fields), manifest_.origin_schema
                                                   ? manifest_.origin_schema->metadata()
                                                   : manifest_.schema_metadata);
    for (int i = 0; i < metadata_->num_columns(); ++i) {
      leaves_.push_back(pages::describe(metadata_->schema()->Column(i)));
    }

    std::vector<int64_t> starts = {0};
    for (int i = 0; i < metadata_->num_row_groups(); ++i) {
      starts.push_back(starts.back() +
                       std::clamp<int64_t>(metadata_->RowGroup(i)->num_rows(), -1, INT32_MAX));
    }
    groups_ = RowIndex(std::move(starts));
  }

  std::string_view format() const override { return "parquet"; }
  const SchemaPtr& schema() const override { return schema_; }
  const RowIndex& groups() const override { return groups_; }
  int64_t memory() const override {
    return footer_bytes_ + (std::ssize(leaves_) * 1000 * (2 + metadata_->num_row_groups()));
  }
  const std::vector<DataPtr>* in_place(size_t /*group*/) const override { return nullptr; }

  std::string slowness() const override {
    if (groups_.rows() == 0) return "";
    return translating_errors([&]() -> std::string {
      const auto group = metadata_->RowGroup(static_cast<int>(groups_.find(0)));
      for (int i = 0; i < group->num_columns(); ++i) {
        const auto column = group->ColumnChunk(i);
        if (column->total_uncompressed_size() <= kLargePageBytes) continue;
        if (!column->GetOffsetIndexLocation()) {
          return "it has no page index, so one is built in memory on first use, and its pages may "
                 "be large";
        }
        const ChunkPtr found = chunk(groups_.find(0), i);
        if (static_cast<double>(found->page_cost()) >
            std::max<double>(kLargePageBytes, 4 * found->row_bytes())) {
          return fmt::format("a row costs a whole page of about {}",
                             format_size(found->page_cost()));
        }
      }
      return "";
    });
  }

  GroupCost cost(size_t group, int column) const override {
    GroupCost total;
    for_each_leaf(manifest_.schema_fields[column], [&](int leaf) {
      const GroupCost own =
          translating_errors([&] { return cost_of(*footer_of(group, leaf), leaves_[leaf]); });
      total = {total.bytes + own.bytes, total.page_bytes + own.page_bytes};
    });
    return total;
  }

  void add_index(size_t group, std::span<const int> columns, int round,
                 io::MappedReads& reads) const override {
    if (round > 0 || !file_.mapped()) return;
    for (const int column : columns) {
      for_each_leaf(manifest_.schema_fields[column], [&](int leaf) {
        if (chunks_.find<ColumnChunk>(key_of(group, leaf))) return;
        translating_errors([&] { ColumnChunk::add_index(file_, *footer_of(group, leaf), reads); });
      });
    }
  }

  std::vector<int32_t> list_lengths(size_t group, int column) const override {
    const parquet::arrow::SchemaField& list = manifest_.schema_fields[column];
    const int leaf = list.children.at(0).column_index;
    return translating_errors([&] {
      return pages::list_lengths(file_, leaves_.at(leaf), list.level_info.def_level,
                                 *footer_of(group, leaf), rows_of(group));
    });
  }

  std::unique_ptr<ListReader> list_reader(size_t group, int column) const override {
    const parquet::arrow::SchemaField& element = manifest_.schema_fields[column].children.at(0);
    const auto physical = leaves_.at(element.column_index).descriptor->physical_type();
    if (!file_.mapped() || (physical != parquet::Type::INT32 && physical != parquet::Type::INT64)) {
      return nullptr;
    }
    return ColumnChunk::list_reader(
        translating_errors([&] { return chunk(group, element.column_index); }),
        arrow::is_signed_integer(element.field->type()->id()));
  }

  int64_t decoded_bytes(size_t group, int column, RowRange rows) const override {
    const parquet::arrow::SchemaField& field = manifest_.schema_fields[column];
    if (field.is_leaf() && leaves_[field.column_index].width > 0)
      return leaves_[field.column_index].width * (rows.end - rows.begin);
    Chunks chunks;
    double bytes = 0;
    translating_errors([&] {
      collect(field, group, chunks);
      for (const auto& [number, leaf] : chunks) bytes += leaf->weigh(rows);
    });
    return static_cast<int64_t>(std::clamp(bytes, 0.0, 1e12));
  }

  std::vector<Work> decode(size_t group, int column,
                           std::span<const RowRange> ranges) const override {
    const auto chunks = std::make_shared<Chunks>();
    translating_errors([&] { collect(manifest_.schema_fields[column], group, *chunks); });
    const ColumnChunk* costliest = nullptr;
    double row_bytes = 1;
    for (const auto& [number, leaf] : *chunks) {
      row_bytes += leaf->row_bytes();
      if (costliest == nullptr || leaf->page_cost() > costliest->page_cost())
        costliest = leaf.get();
    }
    if (costliest == nullptr) throw DataError("a column has no values");

    // Work is cut only between the pages of the leaf that costs most, so none is expanded twice.
    constexpr int64_t kRowCost = 200;
    std::vector<Work> works;
    std::vector<Run> taken;
    int64_t cost = 0;
    const auto close = [&] {
      const auto wanted = std::make_shared<std::vector<Run>>(std::exchange(taken, {}));
      works.push_back({std::exchange(cost, 0), [this, column, chunks, wanted] {
                         return translating_errors([&] { return read(column, *chunks, *wanted); });
                       }});
      if (!file_.mapped()) return;
      works.back().add_pages = [chunks, wanted](io::MappedReads& reads) {
        for (const auto& [number, leaf] : *chunks) {
          for (const Run& run : *wanted)
            leaf->add_pages({run.start, run.start + run.length}, reads);
        }
      };
    };
    size_t last_page = SIZE_MAX;
    for (const auto [page, start, length] : costliest->pages().split(ranges)) {
      if (page != last_page && cost >= kWorkCost) close();
      if (std::exchange(last_page, page) != page) cost += costliest->page_cost();
      cost +=
          kRowCost + static_cast<int64_t>(std::min(row_bytes * static_cast<double>(length), 1e12));
      taken.push_back({nullptr, costliest->pages().start(page) + start, length});
    }
    close();
    return works;
  }

 private:
  // The dictionary of a result holds its own values in order of appearance, which is no ranking.
  static FieldPtr without_order(const FieldPtr& field) {
    if (field->type()->id() != arrow::Type::DICTIONARY) return field;
    const auto& type = static_cast<const arrow::DictionaryType&>(*field->type());
    return field->WithType(arrow::dictionary(type.index_type(), type.value_type()));
  }

  int64_t rows_of(size_t group) const { return groups_.start(group + 1) - groups_.start(group); }
  int64_t key_of(size_t group, int leaf) const {
    return (static_cast<int64_t>(group) * std::ssize(leaves_)) + leaf;
  }
  // Arrow does not promise that a chunk's metadata may outlive its row group's.
  std::shared_ptr<parquet::ColumnChunkMetaData> footer_of(size_t group, int leaf) const {
    const std::shared_ptr rows = metadata_->RowGroup(static_cast<int>(group));
    return {rows->ColumnChunk(leaf).release(), [rows](auto* chunk) { delete chunk; }};
  }

  ChunkPtr chunk(size_t group, int leaf) const {
    if (ChunkPtr known = chunks_.find<ColumnChunk>(key_of(group, leaf))) return known;
    auto loaded = std::make_shared<const ColumnChunk>(file_, leaves_[leaf], *footer_of(group, leaf),
                                                      rows_of(group));
    chunks_.put(key_of(group, leaf), loaded, loaded->memory());
    return loaded;
  }

  void collect(const parquet::arrow::SchemaField& field, size_t group, Chunks& chunks) const {
    for_each_leaf(field, [&](int leaf) { chunks[leaf] = chunk(group, leaf); });
  }

  std::vector<DataPtr> read(int column, const Chunks& chunks, std::span<const Run> wanted) const {
    std::vector<DataPtr> arrays;
    in_halves(wanted, [&](std::span<const Run> runs) {
      std::vector<RowRange> ranges;
      ranges.reserve(runs.size());
      for (const Run& run : runs) ranges.push_back({run.start, run.start + run.length});
      arrays.push_back(pages::assemble(manifest_.schema_fields[column], [&](int leaf) {
        return pages::LeafOf{leaves_[leaf], chunks.at(leaf)->read(ranges)};
      }));
    });
    return arrays;
  }

  io::FileBytes file_;
  uint32_t footer_bytes_ = 0;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  parquet::arrow::SchemaManifest manifest_;
  SchemaPtr schema_;
  std::vector<pages::Leaf> leaves_;
  RowIndex groups_;
  CacheShare chunks_;
};

}  // namespace

std::unique_ptr<ShardFile> open_parquet(const io::FileBytes& file, const BufferPtr& tail) {
  return translating_errors([&] { return std::make_unique<ParquetFile>(file, tail); });
}

}  // namespace shardsmith
