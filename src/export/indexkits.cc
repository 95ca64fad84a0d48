// The index files of HunyuanDiT's IndexKits, which name rows of Arrow shards where they lie.

#include <arrow/type.h>

#include "base/fail.h"
#include "base/json.h"
#include "base/progress.h"
#include "base/text.h"
#include "dataset/row_store.h"
#include "export/splits.h"
#include "formats/numpy/npz_writer.h"
#include "io/folder.h"
#include "io/replacement.h"
#include "load/buckets.h"
#include "shardsmith/exports.h"
#include "shardsmith/inspect.h"

namespace shardsmith {
namespace {

class IndexWriter {
 public:
  IndexWriter(const Dataset& images, const IndexKitsOptions& options)
      : options_(options), kept_(images) {
    std::vector<int64_t> starts = {0};
    for (const ShardSummary& shard : images.store()->shards()) {
      files_.push_back(io::canonical(shard.path));
      if (!is_utf8(files_.back()))
        fail<DataError>("the path {} is not UTF-8", printable(files_.back(), 1000));
      starts.push_back(starts.back() + shard.rows);
    }
    shards_ = RowIndex(std::move(starts));
    if (options.unique) kept_ = images.unique({"md5"});
    listed_ = std::move(in_buckets({{1, 1}})[0]);
  }

  bool is_empty() const { return listed_.size() == 0; }

  /// Adds the paths of its files to `written`.
  void write(const std::string& stem, std::vector<std::string>& written) const {
    // IndexKits itself lists up to this many in the JSON.
    constexpr size_t kMostListed = 5'000'000;
    const std::vector<int64_t> all = rows_of(listed_);
    Json base = start("shardsmith");
    base["group_length"] = count_by_shard(all);
    base["indices"] = all.size() > kMostListed ? std::vector<int64_t>() : all;
    base["example_indices"] = std::vector<int64_t>();
    const auto list_all = [&](NpzWriter& npz) { npz.add("x", all); };
    write_index(stem, base, written, all.size() > kMostListed ? Fill(list_all) : Fill());
    if (options_.buckets.empty()) return;

    Json index = start("multi-resolution-bucket-v2");
    index["indices"] = index["example_indices"] = index["group_length"] = Json::object();
    const std::vector<RowSet> buckets = in_buckets(options_.buckets);
    write_index(stem + "_buckets", index, written, [&](NpzWriter& npz) {
      for (size_t i = 0; i < buckets.size(); ++i) {
        if (buckets[i].size() == 0) continue;
        const std::string key =
            fmt::format("{}x{}", options_.buckets[i].height, options_.buckets[i].width);
        const std::vector<int64_t> rows = rows_of(buckets[i]);
        index["group_length"][key] = count_by_shard(rows);
        npz.add(key, rows);
      }
    });
  }

 private:
  using Fill = std::function<void(NpzWriter&)>;

  // HunyuanDiT ignores orientation, and takes the pixels as Pillow opens them, which turns only
  // TIFF.
  std::vector<RowSet> in_buckets(const std::vector<Bucket>& buckets) const {
    return fill_buckets(kept_, buckets, options_.min_size, Turning::kOnlyTiff).rows;
  }

  std::vector<int64_t> rows_of(const RowSet& set) const {
    const StorePtr store = kept_.store();
    std::vector<int64_t> rows(set.size());
    for (int64_t i = 0; i < set.size(); ++i) rows[i] = store->source_row(set[i]);
    return rows;
  }

  std::vector<int64_t> count_by_shard(const std::vector<int64_t>& rows) const {
    std::vector<int64_t> counts(files_.size());
    for (const int64_t row : rows) ++counts[shards_.find(row)];
    return counts;
  }

  Json start(const char* kind) const {
    return {{"data_type", {kind, fmt::format("min_size={}", options_.min_size)}},
            {"config_file", ""},
            {"indices_file", ""},
            {"arrow_files", files_},
            {"cum_length", std::vector(shards_.starts().begin() + 1, shards_.starts().end())}};
  }

  // `fill`, if given, writes the arrays that the index refers to, and may add to the index.
  static void write_index(const std::string& stem, Json& index, std::vector<std::string>& written,
                          const Fill& fill) {
    io::Replacement new_index(stem + ".json", io::Sync::kYes);
    std::unique_ptr<io::Replacement> new_arrays;
    if (fill) {
      const std::string& path = written.emplace_back(stem + ".index.npz");
      new_arrays = std::make_unique<io::Replacement>(path, io::Sync::kYes);
      NpzWriter npz(io::OutputFile(new_arrays->staged(), io::Sync::kYes));
      fill(npz);
      npz.close();
      index["indices_file"] = io::name_of(path);
    }
    // Python reads it in the locale's encoding, so it is ASCII.
    io::write_file(new_index.staged(), index.dump(-1, ' ', true) + "\n", io::Sync::kYes);
    new_arrays ? new_arrays->publish_with(new_index) : new_index.publish();
    written.push_back(stem + ".json");
  }

  const IndexKitsOptions& options_;
  Dataset kept_;
  RowSet listed_;
  std::vector<std::string> files_;
  RowIndex shards_;
};

}  // namespace

std::vector<std::string> export_indexkits(const std::string& dataset, const std::string& output,
                                          const ExportOptions& options,
                                          const IndexKitsOptions& index) {
  const DatasetInfo found = info(dataset);
  const FieldPtr image = found.schema->GetFieldByName("image");
  const bool has_bytes =
      image ? image->type()->num_fields() == 0 : found.schema->GetFieldIndex("binary") >= 0;
  if (found.format != "arrow" || !has_bytes) {
    fail<DataError>(
        "IndexKits reads Arrow shards with the images' bytes in a column `image`, which {} does "
        "not have. `pack images` makes them, without --format parquet and --hf-images.",
        printable(dataset, 1000));
  }
  const ProgressMeter meter(true, options.on_progress);
  const auto warn = [&](const std::string& message) {
    if (options.on_warning) options.on_warning(message);
  };
  std::vector<std::pair<std::string, IndexWriter>> writers;
  for (const std::string& name : splits_to_export(found, options)) {
    const Dataset images = open(dataset, {.split = name});
    if (images.size() == 0 && !options.split) {
      warn(fmt::format("split '{}' has no rows, and gets no index", printable(name)));
      continue;
    }
    if (writers.emplace_back(name, IndexWriter(images, index)).second.is_empty()) {
      fail<DataError>(
          "{}: split '{}' has no image with both sides of at least {}, and IndexKits cannot load "
          "an empty index. Lower --min-size, or name another split with --split.",
          printable(dataset, 1000), printable(name), std::max<int64_t>(index.min_size, 1));
    }
  }
  if (writers.empty()) {
    fail<DataError>("{} has no rows, and IndexKits cannot load an empty index",
                    printable(dataset, 1000));
  }
  if (found.schema->GetFieldIndex("text_zh") < 0) {
    warn(fmt::format(
        "{} has no column 'text_zh', so HunyuanDiT will train on one fixed caption for every "
        "image. Give the captions that name and pack again. The columns are {}.",
        printable(dataset, 1000), quoted_list(found.schema->field_names())));
  }
  io::make_folders(output);
  io::sync_way_to(output, io::Sync::kYes);
  std::vector<std::string> written;
  for (const auto& [name, writer] : writers) writer.write(io::join(output, name), written);
  return written;
}

}  // namespace shardsmith
