#include "pack/sources/tar_images.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "columns/file_column.h"
#include "formats/image/image.h"

namespace shardsmith {
namespace {

// Names such as `photo.<hash>.jpg` give every sample a suffix of its own.
constexpr size_t kMostSuffixes = 1000;

}  // namespace

TarImages::Rank TarImages::rank_of(std::string_view suffix) const {
  if (!asked_.empty()) return suffix == asked_ ? Rank::kCertain : Rank::kNone;
  const size_t dot = suffix.rfind('.');
  if (!is_image_extension(suffix.substr(dot + 1))) return Rank::kNone;
  if (dot == std::string_view::npos) {
    return is_one_of(suffix, {"jpg", "jpeg"}) ? Rank::kCertain : Rank::kBare;
  }
  const std::vector<std::string_view> words = runs_of_letters(suffix.substr(0, dot));
  // More words than that are the rest of a name with a dot in it.
  if (words.size() > 2) return Rank::kOther;
  const auto has = [&](std::initializer_list<std::string_view> wanted) {
    return std::ranges::find_first_of(words, wanted) != words.end();
  };
  if (std::ranges::any_of(words, is_mask_word)) return Rank::kMask;
  if (has({"depth", "disparity", "normal", "normals", "flow", "alpha", "edge", "edges", "canny",
           "instance", "instances", "thumb", "thumbnail"})) {
    return Rank::kDerived;
  }
  return has({"rgb", "color", "image", "img", "photo"}) ? Rank::kPhoto : Rank::kOther;
}

// Photos of several formats may now and then share a name, whereas masks come with most images.
bool TarImages::accompanies(std::string_view suffix) const {
  const auto found = counts_.find(suffix);
  if (found == counts_.end() || found->second.beside == 0) return false;
  const Rank rank = rank_of(suffix);
  if (rank != Rank::kBare) return rank != Rank::kCertain;
  return 2 * found->second.beside >= samples_ - found->second.best;
}

std::optional<size_t> TarImages::best_of(Suffixes sample) const {
  const auto best = std::ranges::min_element(sample, {}, [&](std::string_view suffix) {
    return std::pair(rank_of(suffix), accompanies(suffix));
  });
  if (best == sample.end() || rank_of(*best) == Rank::kNone) return std::nullopt;
  return best - sample.begin();
}

TarImages::Counts& TarImages::counts_of(std::string_view suffix) {
  if (const auto found = counts_.find(suffix); found != counts_.end()) return found->second;
  return counts_.size() < kMostSuffixes ? counts_[std::string(suffix)] : uncounted_;
}

void TarImages::warn(std::string_view suffix, const std::string& message) {
  if (!std::exchange(counts_of(suffix).was_warned_of, true)) warnings_.add(input_ + ": " + message);
}

void TarImages::learn(Suffixes sample) {
  const std::optional<size_t> best = best_of(sample);
  if (!best) return;
  has_images_ = true;
  ++samples_;
  ++counts_of(sample[*best]).best;
  for (const std::string_view suffix : sample) {
    if (suffix == sample[*best] || rank_of(suffix) == Rank::kNone) continue;
    Counts& counts = counts_of(suffix);
    ++counts.beside;
    if (counts.was_chosen && accompanies(suffix)) {
      warn(suffix,
           fmt::format("'.{}' is the image of earlier samples, but later ones have it beside a "
                       "'.{}'. If it is a mask, pack again with --image-column {}",
                       printable(suffix), printable(sample[*best]), printable(sample[*best])));
    }
  }
}

bool TarImages::is_plain(Suffixes sample) const {
  return std::ranges::any_of(sample,
                             [&](auto suffix) { return rank_of(suffix) == Rank::kCertain; });
}

std::optional<size_t> TarImages::choose(Suffixes sample) {
  const std::optional<size_t> best = best_of(sample);
  if (!best) return std::nullopt;
  const std::string_view suffix = sample[*best];
  if (accompanies(suffix)) return std::nullopt;
  if (rank_of(suffix) == Rank::kMask) {
    warn(suffix, fmt::format("'.{0}' is taken for a mask, so a sample with no other image has no "
                             "image. To make it the image, give --image-column {0}",
                             printable(suffix)));
    return std::nullopt;
  }
  counts_of(suffix).was_chosen = true;
  return best;
}

}  // namespace shardsmith
