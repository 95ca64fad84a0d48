#pragma once

// Zarr's metadata is JSON as Python writes it, with bare NaN, Infinity and -Infinity.

#include <string>
#include <string_view>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"

namespace shardsmith::zarr {

using Document = SortedJson;

constexpr int64_t kLargestDocument = 64 << 20;

/// Throws DataError unless it is an object.
Document parse_document(std::string_view text);
std::string document_text(const Document& document);

/// Null if it has no such member, or is no object.
const Document& member(const Document& object, std::string_view key);

/// For messages.
inline std::string shown(const Document& value) { return printable(document_text(value), 80); }

/// Zarr 3 names a codec, a data type or a grid by a string, or by a name and a configuration.
struct Extension {
  std::string name;
  const Document& configuration;
};
Extension extension_in(const Document& value);

/// Turns the JSON library's complaints about what `read` looks for into DataError.
template <typename Read>
auto reading_metadata(const Read& read) {
  try {
    return read();
  } catch (const Document::exception& error) {
    const std::string_view cause = error.what();
    fail<DataError>("its metadata is damaged: {}", printable(cause.substr(cause.find(' ') + 1)));
  }
}

}  // namespace shardsmith::zarr
