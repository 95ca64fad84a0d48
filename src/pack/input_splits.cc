#include "pack/input_splits.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace shardsmith {
namespace {

bool is_held_out(const std::string& split) { return !split.empty() && split != "train"; }

std::string listed(const std::set<std::string>& names) {
  return quoted_list({names.begin(), names.end()});
}

// The split that an input's own name, or its folder's, is nothing but the name of.
std::string plain_split_of(const InputFile& input) {
  const std::string path = input.form == InputFile::Form::kFile
                               ? io::join(io::name_of(io::parent_of(input.location)), input.name)
                               : input.name + "/_";
  const SplitRule rule([&](const SplitRule::Visit& visit) { visit(path); });
  if (rule.plainly_shows_held_out()) return rule.of(path).split;
  const SplitRule own([&](const SplitRule::Visit& visit) { visit(input.name); });
  return own.plainly_shows_held_out() ? own.of(input.name).split : "";
}

}  // namespace

bool keeps_named_splits(const Discovery& found, Warnings& warnings) {
  std::set<std::string> splits = found.named_splits;
  for (const FoundFile& file : found.files) {
    if (file.is_stated && !file.place.split.empty()) splits.insert(file.place.split);
  }
  if (found.named_splits.empty()) return false;
  if (splits.size() > 1 && !found.is_doubtful) return true;
  if (splits.size() > 1 || found.has_held_out_among_others) {
    warnings.add(fmt::format(
        "some of the inputs' names look like {}, but they do not clearly show splits, so all are "
        "packed as train. Pack each split with --split NAME, or pass --split train to merge them.",
        listed(found.named_splits)));
  }
  return false;
}

std::string packed_split(const SplitName& name, const std::string& path, Warnings& warnings) {
  const std::string given = !name.split.empty() ? name.split : name.alias;
  std::string split = given;
  const auto is_ascii = [](char c) { return c > 0; };
  if (!is_split_name(split) && std::ranges::all_of(split, is_ascii)) {
    std::ranges::replace_if(split, [](char c) { return !is_split_name({&c, 1}); }, '_');
    if (ascii_lower(split) == "all") split += '_';
  }
  if (name.split.empty()) {
    if (!is_split_name(split)) split = "other";
    warnings.add(fmt::format(
        "files in {} are in none of the splits that names show, and are packed as '{}'. --split "
        "NAME puts all rows in one split.",
        io::parent_of(path), split));
  } else if (split != given) {
    warnings.add(fmt::format(
        "the split '{}' is packed as '{}': a name has letters, digits and underscores, and is not "
        "'all'",
        given, split));
  }
  return split;
}

std::string split_of_origins(const InputFile& input, Warnings& warnings) {
  std::set<std::string> splits;
  for (const Origin& origin : input.origins) splits.insert(origin.split);
  if (!input.split.empty() || std::ranges::none_of(splits, is_held_out)) return "";
  if (splits.size() == 1) return packed_split({*splits.begin()}, input.name, warnings);
  splits.erase("");
  warnings.add(fmt::format(
      "a dataset with rows of {} is packed as train. Pass a mapping from splits to datasets to "
      "keep them apart, or split= to merge them on purpose.",
      listed(splits)));
  return "";
}

bool has_own_splits(std::span<const InputFile> inputs) {
  return std::ranges::any_of(inputs, [](const InputFile& input) {
    return !input.split.empty() || is_held_out(input.shown_split) || input.has_row_splits;
  });
}

void join_known_splits(std::span<InputFile> inputs, const Manifest& kept) {
  const std::vector<std::string> splits = split_names(kept.shards);
  const auto is_known = [&](const std::string& split) {
    return is_held_out(split) && std::ranges::count(splits, split) > 0;
  };
  for (InputFile& input : inputs) {
    if (input.is_one_pass() || !input.shown_split.empty() || input.has_row_splits) continue;
    if (input.is_row && input.folder->rule().plainly_shows_held_out()) {
      input.has_row_splits = std::ranges::all_of(input.folder->rule().splits(), is_known);
    } else if (const std::string split = plain_split_of(input); is_known(split)) {
      input.shown_split = split;
    }
  }
}

void check_overwrite(std::span<const InputFile> inputs, const Manifest& replaced,
                     const std::string& root, const std::string& name) {
  const std::vector<std::string> splits = split_names(replaced.shards);
  std::set<std::string> lost(splits.begin(), splits.end());
  bool reads_itself = false;
  for (const InputFile& input : inputs) {
    Origins origins = input.origins;
    if (input.form == InputFile::Form::kFile) origins.insert({io::parent_of(input.location)});
    for (const Origin& origin : origins) {
      if (io::parent_of(origin.folder) != root) continue;
      reads_itself |= std::ranges::count(splits, io::name_of(origin.folder)) > 0;
      lost.erase(io::name_of(origin.folder));
    }
    lost.erase(input.split.empty() ? input.shown_split : input.split);
  }
  if (!reads_itself || lost.empty()) return;
  fail<ConflictError>(
      "overwriting {} with some of its own splits would lose {}. Give every split, in Python as "
      "{{'train': view, '{}': ss.open(path, split='{}')}}, or pack into another folder.",
      name, listed(lost), *lost.rbegin(), *lost.rbegin());
}

}  // namespace shardsmith
