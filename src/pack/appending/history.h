#pragma once

// Telling which inputs, and which files in them, a dataset has consumed before.

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataset/dataset_folder.h"
#include "pack/sources/source.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// Hashes of where a version's inputs lay. They are kept apart from the manifest, which must not
/// depend on paths, and a copy of the dataset may lack them.
struct Places {
  std::map<std::string, std::string> inputs;
  std::string root;

  static std::optional<Places> read(const DatasetFolder& folder, int64_t revision);
  void write(const DatasetFolder& folder, int64_t revision, io::Sync sync) const;
};

/// The version whose rows an append keeps.
struct KeptVersion {
  const DatasetFolder& folder;
  const Manifest& manifest;

  /// Gives these columns of the rows of all splits.
  void scan(const std::vector<std::string>& columns,
            const std::function<void(const arrow::RecordBatch&)>& visit) const;
};

/// Gives each input its lasting name and split, and returns its entry: the recorded one, or a new
/// one. An input is a recorded one if it lies in the same place, or has the same file name and
/// first record; or, with `by_content`, if it has all of that one's records. `kept` may be null.
/// Adds the inputs to `places`.
std::vector<InputEntry> identify(std::vector<InputFile>& inputs, const Manifest* kept,
                                 Places& places, const SourceContext& context, bool by_content);

/// What the manifest keeps of rows that are deleted or changed, so that an append passes over the
/// files that they were made of. It is empty for rows that cannot be known by a file.
std::vector<std::string> tombstones_of(const Dataset& rows, const Settings& settings);

/// For each input whose records are files, makes its entry's spans cover exactly the records that
/// the dataset has. Files that the recorded spans do not vouch for are read, and compared with the
/// dataset's rows. `earlier` are the places of the dataset's inputs. Throws ConflictError for a
/// file that has changed.
void recognise_files(std::span<const InputFile> inputs, std::span<InputEntry> entries,
                     const KeptVersion& kept, const Places& earlier, const SourceContext& context);

}  // namespace shardsmith
