#pragma once

// Only the newest numbered manifest stays whole. Each earlier one becomes a delta from the one
// after it, so that their sizes add up to about that of one. docs/format.md has the layout.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/dataset_folder.h"

namespace shardsmith {

bool is_delta(std::string_view text);
/// `older` is a whole numbered manifest. Throws DataError if it is damaged.
std::string make_delta(std::string_view older, std::string_view newer);
/// The result is no longer than the two together. Throws DataError.
std::string apply_delta(std::string_view delta, std::string_view newer);

/// Makes a delta of that revision's manifest, if it is there, whole and sound.
void shrink_manifest(const DatasetFolder& folder, int64_t revision, const std::string& scratch,
                     io::Sync sync);

/// Throws NotFoundError and DataError.
Manifest recorded_manifest(const DatasetFolder& folder, int64_t revision);

/// Visits them from the newest, which may not be a delta, down to the oldest. Throws as that does.
void for_each_recorded(const DatasetFolder& folder, int64_t newest, int64_t oldest,
                       const std::function<void(const Manifest&)>& visit);

struct RevisionSummary {
  int64_t revision = 0;
  Change change;
  int64_t rows = 0;
  std::string dataset_hash;
  /// Whether it deleted files that earlier revisions need.
  bool frees = false;
};

/// Those whose files are all kept, from the oldest to `newest`. It looks no further back than
/// `first`.
std::vector<RevisionSummary> kept_revisions(const DatasetFolder& folder, const Manifest& newest,
                                            int64_t first = 1);
/// Throws NotFoundError, with the choices, unless it is among those.
Manifest kept_manifest(const DatasetFolder& folder, const Manifest& newest, int64_t revision);

}  // namespace shardsmith
