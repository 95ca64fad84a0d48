#pragma once

// The dataset card: a README.md whose front matter tells Hugging Face's `load_dataset` the splits.

#include <optional>
#include <string>
#include <string_view>

#include "dataset/manifest.h"

namespace shardsmith {

std::string new_card(const Manifest& manifest);

/// Replaces the card's `configs`, and keeps whatever else its owner has written. Returns nothing if
/// the text is not a card of ours.
std::optional<std::string> refreshed_card(std::string_view card, const Manifest& manifest);

}  // namespace shardsmith
