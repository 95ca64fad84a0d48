#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/hash.h"
#include "base/warnings.h"
#include "formats/csv/csv_types.h"
#include "pack/column_names.h"
#include "pack/inputs.h"
#include "pack/rows.h"

namespace shardsmith {

/// A source stops a chunk once it holds about this many bytes.
constexpr int64_t kChunkBytes = 8 << 20;

/// Records that have been cut from an input but not parsed, so that parsing can use every core.
struct Chunk {
  /// Zero at the end of the input.
  int64_t records = 0;
  int64_t bytes = 0;
  /// May be called once, on any thread, even after the source is gone.
  std::function<Rows()> decode;
  /// Whether it is the start of a record that later chunks complete. It then counts none.
  bool partial = false;
};

/// Reads one input's records in order. Throws DataError where it cannot go on.
class Source {
 public:
  virtual ~Source() = default;

  /// Cuts the next chunk, of `max_records` or fewer, and adds their content to the digest in a way
  /// that does not depend on where chunks are cut.
  virtual Chunk read(int64_t max_records, Hasher& digest) = 0;

  /// Makes this record the next, if it can do so without reading those before.
  virtual bool jump_to(int64_t /*record*/) { return false; }

  /// The share of the input that has been read, or a negative number if that is unknown.
  virtual double fraction() const { return -1; }
};

/// What sources need to know of their pack. It outlives them and their chunks.
struct SourceContext {
  Settings settings;
  /// What a look at all of the CSV inputs found, by column.
  std::map<std::string, CsvTypeGuess> csv_types;
  /// The dataset's folder, which a walk leaves out, and one in which a pipe may be spooled.
  std::string output;
  std::string scratch;
  Warnings* warnings = nullptr;
  Spellings spellings;
};

/// Finds the format by content, then by name.
std::unique_ptr<Source> open_source(const InputFile& input, const SourceContext& context);

/// Reads the input, if it is a CSV file, until its columns' types are known, and adds them to the
/// context. A pipe cannot be read twice, so its source goes by its first mebibyte instead.
void survey_csv_types(const InputFile& input, SourceContext& context);

/// Decodes an input's records, or the first so many, and visits each chunk that has rows.
void scan_input(const InputFile& input, const SourceContext& context,
                const std::function<void(const Rows&)>& visit, int64_t records = INT64_MAX);

}  // namespace shardsmith
