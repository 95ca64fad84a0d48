#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/warnings.h"
#include "pack/settings.h"

namespace shardsmith {

/// One thing that a source can read: what is left of an Input once globs and folders are expanded.
struct InputFile {
  enum class Kind : uint8_t {
    kFile,
    kImageFolder,
    kTextFolder,
    kArrayFolder,
    kSampleFolder,
    kPipe,
    kProgram
  };

  Kind kind = Kind::kFile;
  /// What the manifest, the rejects and messages call it. It is unique in its dataset.
  std::string name;
  Input input;
  /// Absolute; empty for a pipe or a program.
  std::string location;
  /// Zero if unknown.
  int64_t bytes = 0;
  /// The split that takes all of its rows, or empty.
  std::string split;
  /// Where the pack was started.
  std::string working_folder;

  bool is_one_pass() const { return kind == Kind::kPipe || kind == Kind::kProgram; }
};

/// Expands globs and folders, leaving out whatever lies in the dataset `output`. Each result's name
/// is the last part of its path, so names are not yet unique. Throws NotFoundError and UsageError.
std::vector<InputFile> expand_inputs(const std::vector<Input>& inputs, RecipeKind recipe,
                                     const std::string& output, const PackOptions& options,
                                     Warnings& warnings);

/// Whether files of this extension are plain text.
bool is_text_extension(std::string_view extension);
/// Whether they hold arrays.
bool is_array_extension(std::string_view extension);

/// The extension that tells a file's format, such as "csv" for "a.CSV.gz".
std::string format_extension(std::string_view path);

}  // namespace shardsmith
