#include <arrow/record_batch.h>

#include <algorithm>
#include <atomic>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "io/file.h"
#include "io/folder.h"
#include "pack/commit.h"
#include "pack/kinds/cgns/array_stager.h"
#include "pack/kinds/cgns/cgns.h"
#include "simulation/tree_schema.h"

namespace shardsmith {
namespace {

std::vector<ArrayEntry> arrays_in(const std::string& path) {
  heartbeat();
  return list_arrays(io::map_file(path), path);
}

// Chooses the one place of each array that a commit brings.
class ArrayPlaces {
 public:
  // Of several copies the first is kept: one in `published`, which are files of the dataset in
  // `folder`, or else the first in `blobs`. Staged files that hold others are staged anew, and
  // `blobs` becomes the files to publish.
  ArrayPlaces(const WorkFolder& work, const std::string& folder,
              std::span<const BlobEntry> published, std::vector<BlobEntry>& blobs, int threads) {
    std::vector<BlobEntry> staged;
    for (const BlobEntry& file : std::exchange(blobs, {}))
      (file.path.ends_with(".arrow") ? staged : blobs).push_back(file);
    const auto staged_arrays = [&](const BlobEntry& file) {
      return arrays_in(work.file(staged_blob_name(file.path)));
    };
    for (const BlobEntry& file : staged) {
      for (const ArrayEntry& array : staged_arrays(file)) {
        places_.push_back({array.hash, array.offset, static_cast<int32_t>(paths_.size())});
      }
      paths_.push_back(file.path);
    }
    std::ranges::sort(places_, {},
                      [](const Place& place) { return std::tie(place.hash, place.file); });
    places_.erase(std::ranges::unique(places_, {}, &Place::hash).begin(), places_.end());

    for (const BlobEntry& file : published) {
      if (places_.empty() || !file.path.ends_with(".arrow")) continue;
      for (const ArrayEntry& array : arrays_in(io::join(folder, file.path))) {
        if (const size_t found = find(array.hash); found < places_.size()) {
          places_[found].offset = array.offset;
          places_[found].file = static_cast<int32_t>(paths_.size());
        }
      }
      paths_.push_back(file.path);
    }

    // Each thread changes the offsets of its own file's arrays alone.
    std::vector<std::optional<BlobEntry>> kept(staged.size());
    parallel_for(std::ssize(staged), threads, [&](int64_t i) {
      const std::optional<BlobEntry> file = keep_arrays(
          work, staged[i], [&](const Digest& hash) { return places_[find(hash)].file == i; });
      if (!file) return;
      for (const ArrayEntry& array : staged_arrays(*file)) {
        places_[find(array.hash)].offset = array.offset;
        bytes_ += array.bytes;
      }
      paths_[i] = file->path;
      kept[i] = file;
    });
    for (std::optional<BlobEntry>& file : kept) {
      if (file) blobs.push_back(std::move(*file));
    }
  }

  // The size of the arrays in those files.
  int64_t bytes() const { return bytes_; }

  // Writes the places into the samples of staged rows. Thread-safe.
  BatchPtr locate(const BatchPtr& rows) const {
    std::vector<DataPtr> columns = rows->column_data();
    for (int i = 0; i < rows->num_columns(); ++i) {
      if (!holds_samples(*rows->schema()->field(i)) || rows->num_rows() == 0) continue;
      columns[i] = with_samples_changed(*columns[i], [&](StoredSample& sample) { locate(sample); });
    }
    return arrow::RecordBatch::Make(rows->schema(), rows->num_rows(), std::move(columns));
  }

 private:
  struct Place {
    Digest hash;
    int64_t offset;
    /// A position in `paths_`.
    int32_t file;
  };

  size_t find(const Digest& hash) const {
    const auto found = std::ranges::lower_bound(places_, hash, {}, &Place::hash);
    return found != places_.end() && found->hash == hash ? found - places_.begin() : places_.size();
  }

  void locate(StoredSample& sample) const {
    sample.files.clear();
    std::unordered_map<int32_t, int32_t> own_files;
    for (StoredNode& node : sample.nodes) {
      if (!node.is_in_file()) continue;
      const size_t found = find(node.hash);
      if (found == places_.size()) fail<DataError>("a staged sample lacks '{}'", node.path);
      const Place& place = places_[found];
      const auto [own, is_new] = own_files.emplace(place.file, sample.files.size());
      if (is_new) sample.files.push_back(paths_[place.file]);
      node.file = own->second;
      node.offset = place.offset;
    }
  }

  /// In the order of their hashes.
  std::vector<Place> places_;
  std::vector<std::string> paths_;
  std::atomic<int64_t> bytes_ = 0;
};

}  // namespace

CompleteRows settle_samples(const Staged& staged, std::vector<BlobEntry>& blobs,
                            Manifest& manifest) {
  const auto places = std::make_shared<const ArrayPlaces>(
      staged.work, staged.folder.file(""), manifest.blobs, blobs, std::min(staged.threads, 4));
  TreeSchema trees = TreeSchema::parse(manifest.trees);
  const int64_t stored_bytes = trees.stored_bytes + places->bytes();
  for (const Receipt& receipt : staged.receipts) trees.add(TreeSchema::parse(receipt.trees));
  trees.stored_bytes = stored_bytes;
  trees.report_conflicts(staged.warnings);
  manifest.trees = trees.to_json();
  return [places](const BatchPtr& rows) { return places->locate(rows); };
}

}  // namespace shardsmith
