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
  }

  /// Returns the paths that it wrote.
  std::vector<std::string> write(const std::string& stem) const {
    std::vector<std::string> written;
    // IndexKits itself lists up to this many in the JSON.
    constexpr size_t kMostListed = 5'000'000;
    const std::vector<int64_t> all = rows_of(fill_buckets(kept_, {{1, 1}}, options_.min_size)[0]);
    Json base = start("shardsmith");
    base["group_length"] = count_by_shard(all);
    base["indices"] = all.size() > kMostListed ? std::vector<int64_t>() : all;
    base["example_indices"] = std::vector<int64_t>();
    const auto list_all = [&](NpzWriter& npz) { npz.add("x", all); };
    write_index(stem, base, written, all.size() > kMostListed ? Fill(list_all) : Fill());
    if (options_.buckets.empty()) return written;

    Json index = start("multi-resolution-bucket-v2");
    index["indices"] = index["example_indices"] = index["group_length"] = Json::object();
    const std::vector<RowSet> buckets = fill_buckets(kept_, options_.buckets, options_.min_size);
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
    return written;
  }

 private:
  using Fill = std::function<void(NpzWriter&)>;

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
    io::OutputFile file(new_index.staged(), io::Sync::kYes);
    // Python reads it in the locale's encoding, so it is ASCII.
    file.write(index.dump(-1, ' ', true) + "\n");
    file.close();
    new_arrays ? new_arrays->publish_with(new_index) : new_index.publish();
    written.push_back(stem + ".json");
  }

  const IndexKitsOptions& options_;
  Dataset kept_;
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
        "not "
        "have. `pack images` makes them, without --format parquet and --hf-images.",
        printable(dataset, 1000));
  }
  const ProgressMeter meter(true, options.on_progress);
  io::make_folders(output);
  io::sync_way_to(output, io::Sync::kYes);
  std::vector<std::string> written;
  for (const std::string& name : splits_to_export(found, options)) {
    const std::vector<std::string> paths =
        IndexWriter(open(dataset, {.split = name}), index).write(io::join(output, name));
    written.insert(written.end(), paths.begin(), paths.end());
  }
  return written;
}

}  // namespace shardsmith
