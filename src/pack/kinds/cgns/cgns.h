#pragma once

#include <set>

#include "pack/kinds/shared.h"
#include "simulation/piece.h"
#include "simulation/plaid/metadata.h"

namespace shardsmith {

struct SamplePart {
  /// About the size of its values.
  int64_t bytes;
  /// What a reject calls it, if the sample has several.
  std::string name;
  /// Called once, on any thread. Throws DataError.
  std::function<Piece()> open;
};

/// All or some of one sample, from a source that finds samples itself.
struct SampleParts {
  std::vector<SamplePart> parts;
  /// If so, the row that comes with these is the sample's. Without one, the sample is given up.
  bool ends = true;
};

inline SampleParts* sample_in(const Rows& rows) {
  return static_cast<SampleParts*>(rows.parts.get());
}

inline bool is_cgns_output(std::string_view column) { return column == "sample"; }
std::unique_ptr<Recipe> cgns_recipe(const RecipeContext& context);
/// See Kind::settle. It keeps one copy of each of the samples' arrays, and joins their trees.
CompleteRows settle_samples(const Staged& staged, std::vector<BlobEntry>& blobs,
                            Manifest& manifest);

// Sources that find samples themselves. Each chunk is one sample, or part of one.

/// A CGNS or VTK file, a folder of them, or a PLAID dataset.
std::unique_ptr<Source> sample_path_source(const InputFile& input, const SourceContext& context);
std::unique_ptr<Source> sample_program_source(const InputFile& input);

/// `row` may be null or lack `id`. `line` counts the input's samples from 1.
Chunk sample_chunk(int64_t line, std::string_view id, const BatchPtr& row, std::string split,
                   std::vector<SamplePart> parts, plaid::MetadataPtr metadata = nullptr);
Chunk rejected_sample(int64_t line, std::string id, std::string reason);

// Which files make up a sample.

/// Of CGNS or VTK.
bool is_mesh_extension(std::string_view extension);
/// Whether a file's name or, failing that, its first bytes say that it is one of those.
bool is_mesh_file(const std::string& path);

struct SampleFolder {
  /// Paths of its files, in natural order, without those that others only link to or list.
  std::vector<std::string> files;
  /// VTK files that are not among those, since each is a sample whatever the others are.
  std::vector<std::string> singles;
  /// Names, in natural order.
  std::vector<std::string> folders;
  /// Whether the files' names differ only in a number.
  bool is_series = false;
};

/// Adds the canonical paths that a .pvd or .pvtu file lists, if it can be read.
void add_listed_files(const std::string& path, std::set<std::string>& listed);

/// `listed` has the files that those in other folders list.
SampleFolder list_sample_folder(const std::string& folder, const std::string& encoding,
                                Warnings& warnings, const std::set<std::string>& listed = {});

/// Adds the files, and those that they list. Throws DataError and NotFoundError.
void add_sample_to_digest(const std::vector<std::string>& files, Hasher& digest);

/// Whether the first two files each state one time, and not the same.
bool states_successive_times(const std::vector<std::string>& files, const std::string& encoding);

std::vector<SamplePart> parts_of_files(const std::vector<std::string>& files,
                                       const std::string& encoding);

}  // namespace shardsmith
