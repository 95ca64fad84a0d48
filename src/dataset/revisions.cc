#include "dataset/revisions.h"

#include <algorithm>
#include <unordered_map>

#include "base/hash.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "dataset/manifest_json.h"

namespace shardsmith {
namespace {

// An entry of a list ends a piece, and so does a span within the line of an input.
std::string_view piece_at(std::string_view text, size_t at) {
  return text.substr(at, std::min(text.find_first_of("}\n", at), text.size() - 1) + 1 - at);
}

RevisionSummary summary_of_revision(const Manifest& manifest) {
  const Cleanup& cleanup = manifest.cleanup;
  const auto is_data = [](const std::string& path) { return path != kRejectsFile; };
  RevisionSummary summary{manifest.revision, manifest.change, manifest.rows(),
                          manifest.dataset_hash,
                          cleanup.overwrote || std::ranges::any_of(cleanup.superseded, is_data)};
  if (summary.change.action.empty()) {
    const bool is_append = manifest.revision > 1 && !cleanup.overwrote && !cleanup.staged.empty();
    summary.change.action = is_append ? "append" : cleanup.overwrote ? "overwrite" : "pack";
  }
  return summary;
}

template <typename Read>
auto read_delta(std::string_view delta, const Read& read) {
  try {
    return read(parse_json(delta));
  } catch (const Json::exception& error) {
    throw DataError(error.what());
  }
}

// `stored` is what the file at `path` holds.
std::string text_before(std::string_view newer, const std::string& stored,
                        const std::string& path) {
  try {
    return is_delta(stored) ? apply_delta(stored, newer) : stored;
  } catch (const DataError& error) {
    fail<DataError>("{} is damaged: {}", path, error.what());
  }
}

RevisionSummary read_revision_summary(const DatasetFolder& folder, int64_t revision) {
  const std::string path = folder.numbered_manifest(revision);
  const std::string text = io::read_file(path);
  if (!is_delta(text)) return summary_of_revision(parse_manifest(text, path));
  try {
    return read_delta(text, [&](const Json& json) {
      return RevisionSummary{revision, json.at("change"), json.at("rows"), json.at("dataset_hash"),
                             json.at("frees")};
    });
  } catch (const DataError& error) {
    fail<DataError>("{} is damaged: {}", path, error.what());
  }
}

}  // namespace

bool is_delta(std::string_view text) { return text.starts_with(R"({"delta":)"); }

std::string make_delta(std::string_view older, std::string_view newer) {
  constexpr size_t kShortestCopy = 16;
  const RevisionSummary summary = summary_of_revision(parse_manifest(older, "a manifest"));
  std::unordered_map<std::string_view, size_t> places;
  for (size_t at = 0; at < newer.size(); at += piece_at(newer, at).size())
    places.try_emplace(piece_at(newer, at), at);

  Json parts = Json::array();
  // Copies never go backwards, which bounds the size of the result.
  size_t copied_to = 0;
  for (size_t at = 0; at < older.size(); heartbeat_at(at)) {
    const std::string_view piece = piece_at(older, at);
    at += piece.size();
    const bool is_copying = !parts.empty() && parts.back().is_array();
    if (is_copying && newer.substr(copied_to).starts_with(piece)) {
      parts.back()[1] = copied_to += piece.size();
    } else if (const auto found = places.find(piece); piece.size() >= kShortestCopy &&
                                                      found != places.end() &&
                                                      found->second >= copied_to) {
      copied_to = found->second + piece.size();
      parts.push_back(Json::array({found->second, copied_to}));
    } else if (parts.empty() || is_copying) {
      parts.push_back(piece);
    } else {
      parts.back().get_ref<std::string&>() += piece;
    }
  }
  return dump({{"delta", checksum(older)},
               {"change", summary.change},
               {"rows", summary.rows},
               {"dataset_hash", summary.dataset_hash},
               {"frees", summary.frees},
               {"parts", std::move(parts)}}) +
         "\n";
}

std::string apply_delta(std::string_view delta, std::string_view newer) {
  return read_delta(delta, [&](const Json& json) {
    std::string older;
    size_t copied_to = 0;
    for (const Json& part : json.at("parts")) {
      if (part.is_string()) {
        older += part.get_ref<const std::string&>();
        continue;
      }
      const size_t begin = part.at(0);
      const size_t end = part.at(1);
      if (begin < copied_to || end < begin || end > newer.size())
        throw DataError("it does not fit the manifest after it");
      older += newer.substr(begin, end - begin);
      copied_to = end;
    }
    if (json.at("delta") != checksum(older)) throw DataError("its checksum differs");
    return older;
  });
}

void shrink_manifest(const DatasetFolder& folder, int64_t revision, const std::string& scratch,
                     io::Sync sync) {
  const std::string path = folder.numbered_manifest(revision);
  if (revision < 1 || !io::exists(path)) return;
  const std::string older = io::read_file(path);
  if (is_delta(older)) return;
  const std::string newer = io::read_file(folder.numbered_manifest(revision + 1));
  std::string delta;
  try {
    delta = make_delta(older, newer);
  } catch (const DataError&) {
    return;  // It stays as it is, for whoever wants to repair it.
  }
  io::replace_file(path, delta, scratch, sync);
}

Manifest recorded_manifest(const DatasetFolder& folder, int64_t revision) {
  std::vector<std::string> deltas;
  std::string text = io::read_file(folder.numbered_manifest(revision));
  while (is_delta(text)) {
    heartbeat();
    deltas.push_back(std::move(text));
    text = io::read_file(folder.numbered_manifest(revision + std::ssize(deltas)));
  }
  for (; !deltas.empty(); deltas.pop_back())
    text = text_before(text, deltas.back(),
                       folder.numbered_manifest(revision + std::ssize(deltas) - 1));
  return parse_manifest(text, folder.numbered_manifest(revision));
}

void for_each_recorded(const DatasetFolder& folder, int64_t newest, int64_t oldest,
                       const std::function<void(const Manifest&)>& visit) {
  std::string text;
  for (int64_t revision = newest; revision >= oldest; --revision, heartbeat()) {
    const std::string path = folder.numbered_manifest(revision);
    text = text_before(text, io::read_file(path), path);
    visit(parse_manifest(text, path));
  }
}

std::vector<RevisionSummary> kept_revisions(const DatasetFolder& folder, const Manifest& newest,
                                            int64_t first) {
  const std::vector<int64_t> numbers = folder.numbered_manifests();
  const auto is_recorded = [&](int64_t number) {
    return std::ranges::binary_search(numbers, number);
  };
  std::vector<RevisionSummary> kept = {summary_of_revision(newest)};
  // One that was copied here has no past.
  if (!is_recorded(newest.revision)) return kept;
  while (!kept.back().frees && kept.back().revision > first &&
         is_recorded(kept.back().revision - 1)) {
    heartbeat();
    kept.push_back(read_revision_summary(folder, kept.back().revision - 1));
  }
  std::ranges::reverse(kept);
  return kept;
}

Manifest kept_manifest(const DatasetFolder& folder, const Manifest& newest, int64_t revision) {
  if (revision == newest.revision) return newest;
  if (kept_revisions(folder, newest, revision).front().revision == revision)
    return recorded_manifest(folder, revision);
  const int64_t oldest = kept_revisions(folder, newest).front().revision;
  fail<NotFoundError>(
      "{} has no revision {}{}. It has {}.", folder.name(), revision,
      revision > 0 && revision < oldest ? " any more, after a vacuum, an overwrite or a copy" : "",
      oldest == newest.revision ? fmt::format("only revision {}", oldest)
                                : fmt::format("the revisions {} to {}", oldest, newest.revision));
}

}  // namespace shardsmith
