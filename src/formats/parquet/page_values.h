#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/parquet/leaf.h"
#include "formats/parquet/rle.h"

namespace shardsmith::pages {

/// A dictionary page's values. It points into the file, or into `owner`.
struct Dictionary {
  Dictionary(const Leaf& leaf, std::string_view plain, int64_t entries, BufferPtr plain_owner);

  int64_t size;
  std::string_view fixed;
  std::vector<std::string_view> byte_arrays;
  BufferPtr owner;
};

/// The values of one data page, read forwards. Plain and dictionary pages are decoded only where
/// they are read. For the other encodings, Arrow decodes the page up to there.
class PageValues {
 public:
  /// `most` is the page's number of levels, which no number of values exceeds.
  PageValues(const Leaf& leaf, int encoding, std::string_view bytes, int64_t most,
             const Dictionary* dictionary);
  ~PageValues();

  /// Adds values from `first`, which must not lie before the end of the last call's.
  void read(int64_t first, int64_t count, LeafRows& rows);

 private:
  void read_plain(int64_t first, int64_t count, LeafRows& rows);
  void read_dictionary(int64_t count, LeafRows& rows);
  void read_with_arrow(int64_t count, LeafRows* rows);

  struct ArrowDecoder;
  const Leaf& leaf_;
  std::string_view bytes_;
  const Dictionary* dictionary_ = nullptr;
  RleDecoder indices_;
  std::unique_ptr<ArrowDecoder> other_;
  int64_t next_ = 0;
};

}  // namespace shardsmith::pages
