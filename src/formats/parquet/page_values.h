#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "columns/byte_sink.h"
#include "formats/parquet/rle.h"

namespace parquet {
class ColumnDescriptor;
class Decoder;
}  // namespace parquet

namespace shardsmith::pages {

/// What decoding needs to know of one leaf column.
struct Leaf {
  const parquet::ColumnDescriptor* descriptor;
  int max_repetition;
  int max_definition;
  /// Of a decoded value: 1 for a boolean, and 0 for byte arrays, which have lengths.
  int width;
  bool is_boolean;
};

/// Equal levels in a row. A list without nulls takes two of these, however long it is.
struct LevelRun {
  int repetition;
  int definition;
  int64_t count;
};

/// Some rows of a leaf column, as Parquet has them.
struct LeafRows {
  std::vector<LevelRun> levels;
  /// The values that are not null, and for byte arrays where each ends.
  ByteSink values;
  std::vector<int64_t> ends;

  void add_levels(const LevelRun& run) {
    if (!levels.empty() && levels.back().repetition == run.repetition &&
        levels.back().definition == run.definition) {
      levels.back().count += run.count;
    } else {
      levels.push_back(run);
    }
  }
  void add_bytes(std::string_view value) {
    values.append(value);
    ends.push_back(values.size());
  }
};

/// A dictionary page's values. It points into the file, or into `owner`.
struct Dictionary {
  Dictionary(const Leaf& leaf, std::string_view plain, int64_t entries, BufferPtr plain_owner);

  int64_t size;
  std::string_view fixed;
  std::vector<std::string_view> byte_arrays;
  BufferPtr owner;
  /// Whether each entry is its own index, in 32 bits, so that nothing has to be looked up.
  bool is_identity;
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

  const Leaf& leaf_;
  std::string_view bytes_;
  const Dictionary* dictionary_ = nullptr;
  RleDecoder indices_;
  std::unique_ptr<parquet::Decoder> other_;
  int64_t next_ = 0;
};

}  // namespace shardsmith::pages
