// Finding and numbering the classes of all inputs.

#include <algorithm>
#include <set>
#include <utility>

#include "base/json_text.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/features.h"
#include "pack/kinds/images/classes.h"
#include "pack/kinds/images/folder_tree.h"
#include "pack/placed_rows.h"
#include "tokenizer/unicode/forms.h"

namespace shardsmith {
namespace {

// Every shard lists the names.
constexpr size_t kMostClasses = 1'000'000;
constexpr size_t kMostPlainNumbers = 100'000;

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kMostNamed = 5;
  if (names.size() <= kMostNamed) return quoted_list(names);
  return fmt::format("{} and {} more", quoted_list({names.begin(), names.begin() + kMostNamed}),
                     format_count(std::ssize(names) - int64_t{kMostNamed}));
}

// The same for names that differ only in letter case, separators, a full stop or Unicode's form.
std::string spelling_key(std::string_view name) {
  std::string storage;
  std::string key = name_key(tokenizer::to_form(tokenizer::Form::kNfc, as_utf8(name), storage));
  if (key.ends_with('.')) key.pop_back();
  return key;
}

// As the user calls it, though that may be a link.
std::string own_folder_name(const InputFile& input) {
  const std::string name = io::name_of(input.input.path);
  return as_utf8(is_one_of(name, {".", ".."}) ? io::name_of(input.location) : name);
}

class ClassSurvey {
 public:
  ClassSurvey(const KeptVersion* kept, const SourceContext& context)
      : context_(context), warnings_(*context.warnings), appends_(kept != nullptr) {
    if (kept != nullptr) classes_.names = class_names_in(*kept->manifest.schema)["label"];
    earlier_ = std::ssize(classes_.names);
    known_.insert(classes_.names.begin(), classes_.names.end());
    // A plan has not looked at the types of a CSV's columns, and the survey needs none.
    context_.csv_types.clear();
    context_.warnings = &said_later_;
  }

  void add(const InputFile& input) {
    // The lists in one folder share its tree.
    if (trees_.empty() || !input.is_row || trees_.back().input->folder != input.folder) {
      trees_.push_back({&input});
    }
    bool has_column = false;
    std::set<std::string> folders;
    scan_input(input, context_, [&](Rows rows) {
      place_rows(rows, input, context_.settings, said_later_);
      apply_column_types(rows, context_.settings, input.name);
      if (const std::optional<ClassColumn> column = read_class_column(rows, input)) {
        has_column = true;
        add_column(*column);
      }
      if (has_column) return;
      for (const std::string& path : image_paths(rows, input, context_.settings)) {
        folders.insert(path.substr(0, path.find_last_of("/\\") + 1));
      }
    });
    classes_.inputs[input.name] = has_column ? -1 : static_cast<int>(trees_.size() - 1);
    if (has_column) return;
    for (const std::string& folder : folders) trees_.back().folders.add(folder);
  }

  Classes finish() {
    // A split with one class does not show which of its folders that is, but the others do.
    std::set<std::string> sure = known_;
    for (const Tree& tree : trees_) {
      for (const ClassFolder& folder : tree.folders.classes(known_, tree.input->has_row_splits)) {
        if (folder.has_siblings) sure.insert(folder.name);
      }
    }
    const bool are_all_flat =
        trees_.size() > 1 && std::ranges::all_of(trees_, [](auto& tree) {
          return tree.input->form == InputFile::Form::kFolder && tree.folders.is_flat();
        });
    for (const Tree& tree : trees_) add_tree(tree, sure, are_all_flat);
    number_new_classes();
    warn_of_doubts();
    warn_of_spellings();
    return std::move(classes_);
  }

 private:
  struct Tree {
    const InputFile* input;
    FolderTree folders;
  };

  void add_column(const ClassColumn& column) {
    for (const std::string& name : column.declared) {
      if (known_.insert(name).second) classes_.names.push_back(name);
    }
    if (column.declared.empty()) in_columns_.insert(column.by_row.begin(), column.by_row.end());
    in_columns_.erase("");
    check_count(in_columns_.size());
  }

  static void check_count(size_t count) {
    if (count <= kMostClasses) return;
    fail<DataError>("--labels: there are more than {} classes", format_count(kMostClasses));
  }

  void add_tree(const Tree& tree, const std::set<std::string>& sure, bool are_all_flat) {
    const InputFile& input = *tree.input;
    const std::string split = input.split.empty() ? input.shown_split : input.split;
    std::vector<ClassFolder> folders = tree.folders.classes(sure, input.has_row_splits);
    if (input.form == InputFile::Form::kFolder && classes_.inputs.at(input.name) >= 0) {
      // It may be a class itself, as the matches of photos/* are.
      const std::string name = own_folder_name(input);
      const std::string keyword = SplitRule::of_folder(name);
      const bool is_flat = tree.folders.is_flat();
      const bool is_split = !keyword.empty() && (!is_flat || keyword == split || name == split);
      if (!is_split && (sure.contains(name) || (is_flat && (appends_ || are_all_flat)))) {
        folders = {ClassFolder{"", name}};
      }
    }
    auto& paths = classes_.trees.emplace_back();
    for (const ClassFolder& folder : folders) {
      paths[folder.path] = folder.name;
      const std::string& own_split = folder.split.empty() ? split : folder.split;
      in_folders_[folder.name] |= is_one_of(own_split, {"", "train"});
      if (folder.inner.empty() || std::exchange(has_divided_class_, true)) continue;
      warnings_.add(fmt::format(
          "--labels: '{}' is one class, with all of its folders, such as '{}'. If those are the "
          "classes, give the folders that hold them as inputs.",
          printable(folder.name), printable(folder.inner)));
    }
  }

  // Classes that a column gives as 0, 1, 2 and so on keep those numbers. Others are numbered in the
  // order of their names, as in torchvision and `datasets`.
  void number_new_classes() {
    std::vector<std::string>& names = classes_.names;
    const auto is_plain = [](const std::string& name) {
      const size_t number = parse_number<size_t>(name).value_or(SIZE_MAX);
      return number < kMostPlainNumbers && std::to_string(number) == name;
    };
    bool keeps_numbers = std::ranges::all_of(in_columns_, is_plain);
    for (size_t i = 0; i < names.size(); ++i) keeps_numbers &= names[i] == std::to_string(i);
    for (const std::string& name : in_columns_) {
      while (keeps_numbers && !known_.contains(name)) {
        known_.insert(names.emplace_back(std::to_string(names.size())));
      }
    }
    std::set<std::string> all = in_columns_;
    for (const auto& [name, is_in_train] : in_folders_) all.insert(name);
    for (const std::string& name : all) {
      if (!known_.contains(name)) names.push_back(name);
    }
    check_count(names.size());
  }

  void warn_of_doubts() const {
    const std::vector<std::string>& names = classes_.names;
    const std::vector<std::string> added(names.begin() + earlier_, names.end());
    if (appends_ && !added.empty()) {
      warnings_.add(
          fmt::format("--labels: new classes are numbered from {}: {}", earlier_, some_of(added)));
    } else if (!appends_ && names.size() == 1) {
      warnings_.add(fmt::format("--labels: the only class is {}", some_of(names)));
    }
    std::vector<std::string> untrained;
    for (const auto& [name, is_in_train] : in_folders_) {
      if (!is_in_train && !known_.contains(name)) untrained.push_back(name);
    }
    if (!untrained.empty() && untrained.size() < in_folders_.size()) {
      warnings_.add("--labels: these classes have no folder in train: " + some_of(untrained));
    }
  }

  void warn_of_spellings() const {
    const std::vector<std::string>& names = classes_.names;
    std::map<std::string, std::string_view> by_key;
    for (int64_t i = 0; i < std::ssize(names); ++i) {
      const auto [first, is_first] = by_key.emplace(spelling_key(names[i]), names[i]);
      if (is_first || i < earlier_) continue;
      warnings_.add(
          fmt::format("--labels: '{}' and '{}' are separate classes, though their names are alike",
                      printable(first->second), printable(names[i])));
      break;
    }
    for (size_t i = 0; i < names.size(); ++i) {
      const std::optional<double> given = parse_number<double>(names[i]);
      if (!in_columns_.contains(names[i]) || !given || *given == static_cast<double>(i)) continue;
      warnings_.add(fmt::format(
          "--labels: the input's numbers are taken as names of classes, so '{}' has the label {}",
          names[i], i));
      break;
    }
  }

  SourceContext context_;
  Warnings& warnings_;
  Warnings said_later_;
  bool appends_;
  Classes classes_;
  /// How many the dataset had before.
  int64_t earlier_ = 0;
  /// The names that have their numbers.
  std::set<std::string> known_;
  std::vector<Tree> trees_;
  std::set<std::string> in_columns_;
  /// With whether each has a folder among the training rows.
  std::map<std::string, bool> in_folders_;
  bool has_divided_class_ = false;
};

}  // namespace

Classes survey_classes(std::span<const InputFile> inputs, const KeptVersion* kept,
                       const SourceContext& context) {
  ClassSurvey survey(kept, context);
  for (const InputFile& input : inputs) {
    if (!input.is_one_pass()) survey.add(input);
  }
  Classes classes = survey.finish();
  if (!classes.names.empty()) return classes;
  if (std::ranges::any_of(inputs, &InputFile::is_one_pass)) {
    throw UsageError(
        "--labels finds the classes before it packs, and a pipe or a Python iterable can be read "
        "only once. Pack from files, or give the rows a ClassLabel feature and leave --labels "
        "out.");
  }
  throw DataError(
      "--labels finds no classes: the images lie in no class folders, and have no .cls file and no "
      "column cls, label or class");
}

void hint_at_class_folders(std::span<const InputFile> inputs, Warnings& warnings) {
  for (const InputFile& input : inputs) {
    if (input.form != InputFile::Form::kFolder || !input.folder || !input.is_row) continue;
    FolderTree tree;
    int64_t images = 0;
    int64_t captions = 0;
    input.folder->for_each([&](std::string_view file) {
      captions += is_one_of(extension_of(file), {"txt", "caption"}) ? 1 : 0;
      if (!input.is_row(file)) return;
      ++images;
      tree.add(file);
    });
    std::set<std::string> names;
    for (const ClassFolder& folder : tree.classes({}, input.has_row_splits)) {
      if (folder.has_siblings) names.insert(folder.name);
    }
    const auto is_part = [](const std::string& name) {
      return is_one_of(name_key(name), {"images", "imgs", "jpegimages", "masks", "annotations"});
    };
    if (names.empty() || 2 * captions > images || std::ranges::any_of(names, is_part)) continue;
    warnings.add(fmt::format(
        "the folders {} in {} look like classes. --labels adds a column of their numbers.",
        some_of({names.begin(), names.end()}), input.input.path));
    return;
  }
}

}  // namespace shardsmith
