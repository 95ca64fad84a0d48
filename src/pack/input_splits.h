#pragma once

// Keeping the splits that a pack's inputs have already.

#include <span>
#include <string>

#include "dataset/discovery/discovery.h"
#include "dataset/manifest.h"
#include "pack/inputs.h"

namespace shardsmith {

/// Whether the names of files and folders show splits well enough to keep them. Warns where
/// held-out rows may go to train.
bool keeps_named_splits(const Discovery& found, Warnings& warnings);

/// The split that takes a file's rows, where splits are kept. It is never train for a file that is
/// outside them, unless there is no train.
std::string packed_split(const SplitName& name, const std::string& path, Warnings& warnings);

/// The one split that a dataset's rows come from, or nothing.
std::string split_of_origins(const InputFile& input, Warnings& warnings);

/// Whether the caller names the inputs' splits, or some rows go to another than train.
bool has_own_splits(std::span<const InputFile> inputs);

/// For an append: an input that shows just one split, such as test.csv, joins that split if the
/// dataset has it.
void join_known_splits(std::span<InputFile> inputs, const Manifest& kept);

/// Throws ConflictError if the inputs read some of the dataset's splits, and the others would be
/// lost by replacing it. `root` is its canonical path.
void check_overwrite(std::span<const InputFile> inputs, const Manifest& replaced,
                     const std::string& root, const std::string& name);

}  // namespace shardsmith
