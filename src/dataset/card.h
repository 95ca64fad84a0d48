#pragma once

// The dataset card: a README.md whose front matter tells Hugging Face's `load_dataset` the splits.

#include <optional>
#include <string>
#include <string_view>

#include "base/warnings.h"
#include "dataset/manifest.h"

namespace shardsmith {

std::string new_card(const Manifest& manifest);

/// Replaces the hash and the `data_files` of our config, and keeps whatever else the card's owner
/// has written, with a warning where that is no longer true. Returns nothing if the text is not a
/// card of ours.
std::optional<std::string> refreshed_card(std::string_view card, const Manifest& manifest,
                                          Warnings& warnings);

}  // namespace shardsmith
