#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/warnings.h"
#include "dataset/discovery/data_folder.h"
#include "dataset/discovery/file_names.h"
#include "dataset/row_store.h"
#include "io/folder.h"
#include "pack/settings.h"

namespace shardsmith {

/// One thing that a source can read: what is left of an Input once globs and folders are expanded.
struct InputFile {
  enum class Form : uint8_t { kFile, kFolder, kPipe, kProgram };

  Form form = Form::kFile;
  /// What the manifest, the rejects and messages call it. It is unique in its dataset.
  std::string name;
  Input input;
  /// Absolute; empty for a pipe or a program.
  std::string location;
  /// Zero if unknown.
  int64_t bytes = 0;
  /// The split that takes all of its rows, or empty. At first only the caller's choice is here.
  std::string split;
  /// The split that its name, its card or its dataset gives it, if the pack keeps that.
  std::string shown_split;
  /// Where the pack was started.
  std::string working_folder;

  /// The values in the names of the folders above it, and the types of all inputs' values.
  Partition partition;
  arrow::FieldVector partition_fields;
  /// The folder that it is or was found in, if any, and its path there.
  std::shared_ptr<const DataFolder> folder;
  std::string relative;
  /// Set if each of its rows stands for one of those files of the folder.
  FileTest is_row;
  /// Whether those files' paths then give the rows their splits.
  bool has_row_splits = false;
  /// Of a dataset's shard: the files with its added columns.
  std::vector<std::string> sides;
  /// Of a dataset that a program gives.
  Origins origins;

  bool is_one_pass() const { return form == Form::kPipe || form == Form::kProgram; }
};

/// Expands globs and folders, leaving out whatever lies in the dataset `output`. Each result's name
/// is the last part of its path, so names are not yet unique. Throws NotFoundError and UsageError.
std::vector<InputFile> expand_inputs(const std::vector<Input>& inputs, const Settings& settings,
                                     const std::string& output, Warnings& warnings);

/// Whether it is a folder, or a file, whose records are objects of the pack's kind, not table rows.
bool is_of_files(const InputFile& input, const Settings& settings);

struct NamedFile {
  std::string path;
  io::Status status;
};

/// Finds the file that a row of an input names, also as Windows spells paths, and without white
/// space around. Throws StorageError where the system will not say whether a file exists.
std::optional<NamedFile> find_file(const std::string& written, const InputFile& input,
                                   const Settings& settings);

}  // namespace shardsmith
