#include "formats/parquet/parquet_file.h"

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
    constexpr int64_t kLargePage = 64 << 10;
    if (groups_.rows() == 0) return "";
    return translating_errors([&]() -> std::string {
      const auto group = metadata_->RowGroup(static_cast<int>(groups_.find(0)));
      for (int i = 0; i < group->num_columns(); ++i) {
        const auto column = group->ColumnChunk(i);
        if (column->total_uncompressed_size() <= kLargePage) continue;
        if (!column->GetOffsetIndexLocation()) {
          return "it has no page index, so one is built in memory on first use, and its pages may "
                 "be large";
        }
        const ChunkPtr found = chunk(groups_.find(0), i);
        if (static_cast<double>(found->page_cost()) >
            std::max<double>(kLargePage, 4 * found->row_bytes())) {
          return fmt::format("a row costs a whole page of about {}",
                             format_size(found->page_cost()));
        }
      }
      return "";
    });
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
    const ColumnChunk* dearest = nullptr;
    double row_bytes = 1;
    for (const auto& [number, leaf] : *chunks) {
      leaf->prefetch(ranges);
      row_bytes += leaf->row_bytes();
      if (dearest == nullptr || leaf->page_cost() > dearest->page_cost()) dearest = leaf.get();
    }
    if (dearest == nullptr) throw DataError("a column has no values");

    // Work is cut only between the pages of the leaf that costs most, so none is expanded twice.
    constexpr int64_t kRowCost = 200;
    std::vector<Work> works;
    std::vector<Run> taken;
    int64_t cost = 0;
    const auto close = [&] {
      works.push_back(
          {std::exchange(cost, 0), [this, column, chunks, wanted = std::exchange(taken, {})] {
             return translating_errors([&] { return read(column, *chunks, wanted); });
           }});
    };
    size_t last_page = SIZE_MAX;
    for (const auto [page, start, length] : dearest->pages().split(ranges)) {
      if (page != last_page && cost >= kWorkCost) close();
      if (std::exchange(last_page, page) != page) cost += dearest->page_cost();
      cost +=
          kRowCost + static_cast<int64_t>(std::min(row_bytes * static_cast<double>(length), 1e12));
      taken.push_back({nullptr, dearest->pages().start(page) + start, length});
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

  ChunkPtr chunk(size_t group, int leaf) const {
    const int64_t key = (static_cast<int64_t>(group) * std::ssize(leaves_)) + leaf;
    if (ChunkPtr known = chunks_.find<ColumnChunk>(key)) return known;
    const auto rows = metadata_->RowGroup(static_cast<int>(group));
    auto loaded =
        std::make_shared<const ColumnChunk>(file_, leaves_[leaf], *rows->ColumnChunk(leaf),
                                            groups_.start(group + 1) - groups_.start(group));
    chunks_.put(key, loaded, loaded->memory());
    return loaded;
  }

  void collect(const parquet::arrow::SchemaField& field, size_t group, Chunks& chunks) const {
    if (field.is_leaf()) chunks[field.column_index] = chunk(group, field.column_index);
    for (const auto& child : field.children) collect(child, group, chunks);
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
