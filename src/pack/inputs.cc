#include "pack/inputs.h"

#include <arrow/table.h>

#include <algorithm>
#include <set>

#include "base/json_text.h"
#include "base/text.h"
#include "dataset/catalog.h"
#include "dataset/dataset_folder.h"
#include "formats/image/image.h"
#include "simulation/plaid/layout.h"

namespace shardsmith {
namespace {

bool is_table_extension(std::string_view extension) {
  return is_one_of(extension,
                   {"csv", "tsv", "jsonl", "ndjson", "parquet", "arrow", "arrows", "feather"});
}

// What a folder holds, at any depth.
struct Survey {
  std::vector<std::string> tables;
  std::vector<std::string> json_files;
  std::vector<std::string> metadata_files;
  std::vector<std::string> archives;
  bool has_images = false;
  bool has_arrays = false;
  /// Plain text files but READMEs: the first, or all if they are to be listed.
  std::vector<std::string> texts;
  bool lists_texts = false;
  std::set<std::string> visited;

  void add(const std::string& folder, bool wants_json) {
    if (!visited.insert(io::canonical(folder)).second) return;
    for (const io::Entry& entry : io::list(folder)) {
      if (io::is_litter(entry.name)) continue;
      const std::string path = io::join(folder, entry.name);
      const std::string extension = format_extension(entry.name);
      if (entry.kind == io::Kind::kFolder) {
        add(path, wants_json);
      } else if (is_table_extension(extension)) {
        tables.push_back(path);
        if (ascii_lower(entry.name).starts_with("metadata.")) metadata_files.push_back(path);
      } else if (extension == "tar" || extension == "tgz") {
        archives.push_back(path);
      } else if (extension == "json" && wants_json) {
        json_files.push_back(path);
      } else if (is_text_extension(extension) && (lists_texts || texts.empty()) &&
                 !ascii_lower(entry.name).starts_with("readme.")) {
        texts.push_back(path);
      }
      has_images = has_images || is_image_extension(extension);
      has_arrays = has_arrays || is_array_extension(extension);
    }
  }
};

class Expander {
 public:
  Expander(RecipeKind recipe, const std::string& output, const PackOptions& options,
           Warnings& warnings)
      : recipe_(recipe),
        output_(DatasetFolder(output).file("")),
        options_(options),
        warnings_(warnings) {}

  void add(const Input& input) {
    if (input.samples && recipe_ != RecipeKind::kCgns) {
      throw UsageError("only pack_cgns takes samples");
    }
    io::check_location(input.path);
    const size_t first = files.size();
    add_files(input);
    for (size_t i = first; i < files.size() && !input.split.empty(); ++i) {
      files[i].split = input.split;
    }
  }

  void add_files(const Input& input) {
    if (input.samples) {
      add_nameless(InputFile::Kind::kProgram, input, "<samples>");
    } else if (input.reader || input.producer) {
      add_nameless(InputFile::Kind::kProgram, input, "<rows>");
    } else if (input.path == "-") {
      add_nameless(InputFile::Kind::kPipe, input, "<stdin>");
    } else if (io::exists(input.path)) {
      add_path(input.path);
    } else if (input.path.find_first_of("*?[") != std::string::npos) {
      const size_t before = files.size();
      for (const std::string& path : io::glob(input.path)) {
        if (!io::canonical(path).starts_with(output_ + "/") && io::canonical(path) != output_) {
          add_path(path);
        }
      }
      if (files.size() == before) {
        fail<NotFoundError>("nothing matches {}", printable(input.path, 1000));
      }
    } else {
      fail<NotFoundError>("{} does not exist", printable(input.path, 1000));
    }
  }

  std::vector<InputFile> files;

 private:
  void add_nameless(InputFile::Kind kind, const Input& input, const char* name) {
    files.push_back(
        {.kind = kind, .name = as_utf8(options_.input_name.value_or(name)), .input = input});
  }

  void add_local(InputFile::Kind kind, const std::string& path, int64_t bytes) {
    // The file's own link is not followed: its neighbours lie beside the link, as in a hub's cache.
    const std::string location =
        kind == InputFile::Kind::kFile
            ? io::join(io::canonical(io::parent_of(path)), io::name_of(path))
            : io::canonical(path);
    if (!seen_.insert(location).second) {
      warnings_.add(fmt::format("{} is named more than once, and is packed once", printable(path)));
      return;
    }
    files.push_back({kind, as_utf8(io::name_of(location)), path, location, bytes});
  }

  void add_path(const std::string& path) {
    const io::Status status = io::status(path);
    if (status.kind == io::Kind::kFolder) {
      add_folder(path);
    } else if (status.kind == io::Kind::kOther || path == "/dev/stdin") {
      add_nameless(InputFile::Kind::kPipe, path, "<stdin>");
    } else if (status.kind == io::Kind::kFile) {
      add_local(InputFile::Kind::kFile, path, status.size);
    } else {
      fail<NotFoundError>("{} does not exist", printable(path, 1000));
    }
  }

  bool add_dataset(const std::string& path) {
    if (!DatasetFolder(path).holds_dataset() && !is_saved_to_disk(path)) return false;
    for (const ShardEntry& shard : find_shard_files({&path, 1})) add_path(shard.path);
    return true;
  }

  // metadata.csv beside metadata.jsonl may list other rows, or be the same list saved again.
  void add_metadata(const std::string& path) {
    const auto [first, is_first] = metadata_.emplace(io::parent_of(path), path);
    if (!is_first && first->second != path) {
      fail<DataError>("both {} and {} list their folder's files. Name those to be read as inputs.",
                      printable(first->second, 1000), printable(path, 1000));
    }
    add_path(path);
  }

  // A table called metadata lists the samples, with their other columns.
  void add_sample_folder(const std::string& path) {
    const std::vector<io::Entry> entries = io::list(path);
    const auto is_metadata = [](const io::Entry& entry) {
      return ascii_lower(entry.name).starts_with("metadata.") &&
             is_table_extension(format_extension(entry.name));
    };
    for (const io::Entry& entry : entries) {
      if (is_metadata(entry)) add_metadata(io::join(path, entry.name));
    }
    if (std::ranges::any_of(entries, is_metadata)) return;
    // As `export cgns` leaves them.
    const auto table_of = [&](const io::Entry& split) {
      return io::join(path, split.name + "/metadata.arrow");
    };
    const auto is_exported = [&](const io::Entry& entry) {
      return io::is_litter(entry.name) ||
             (entry.kind == io::Kind::kFolder && io::exists(table_of(entry)));
    };
    if (!std::ranges::all_of(entries, is_exported)) {
      add_local(InputFile::Kind::kSampleFolder, path, 0);
      return;
    }
    for (const io::Entry& entry : entries) {
      if (io::is_litter(entry.name)) continue;
      const size_t before = files.size();
      add_path(table_of(entry));
      if (files.size() > before) files.back().split = entry.name;
    }
  }

  void add_folder(const std::string& path) {
    if (io::canonical(path) == output_) {
      fail<UsageError>("{} is both an input and the output", printable(path));
    }
    if (recipe_ == RecipeKind::kCgns &&
        plaid::find_layout(path).kind != plaid::Layout::Kind::kNone) {
      add_local(InputFile::Kind::kSampleFolder, path, 0);
      return;
    }
    if (add_dataset(path)) return;
    if (recipe_ == RecipeKind::kCgns) {
      add_sample_folder(path);
      return;
    }
    const bool images = is_of_images(recipe_);
    const bool text = recipe_ == RecipeKind::kText;
    Survey survey{.lists_texts = options_.lines, .visited = {output_}};
    survey.add(path, !images);
    std::vector<std::vector<std::string>*> choices = {&survey.tables, &survey.archives,
                                                      &survey.json_files};
    if (text && !survey.texts.empty()) choices = {&survey.tables, &survey.archives};
    if (options_.lines) choices.insert(choices.begin(), &survey.texts);
    if (!text) survey.texts.clear();
    const bool arrays = recipe_ == RecipeKind::kArrays && survey.has_arrays;
    if (images || arrays) choices = {&survey.metadata_files};
    if (images && !survey.has_images) {
      choices.insert(choices.end(), {&survey.archives, &survey.tables});
    }
    const auto chosen = std::ranges::find_if(choices, [](auto* paths) { return !paths->empty(); });
    if (chosen != choices.end()) {
      for (const std::string& file : **chosen) {
        *chosen == &survey.metadata_files ? add_metadata(file) : add_path(file);
      }
    } else if (images) {
      add_local(InputFile::Kind::kImageFolder, path, 0);
    } else if (arrays) {
      add_local(InputFile::Kind::kArrayFolder, path, 0);
    } else if (!survey.texts.empty()) {
      add_local(InputFile::Kind::kTextFolder, path, 0);
      survey.texts.clear();
    } else {
      fail<NotFoundError>("{} holds no {}CSV, JSON Lines, Parquet, Arrow or tar file",
                          printable(path),
                          text                             ? "plain text, "
                          : recipe_ == RecipeKind::kArrays ? "array, "
                                                           : "");
    }
    for (const auto* others :
         {&survey.tables, &survey.archives, &survey.json_files, &survey.texts}) {
      const auto unread = std::ranges::find_if(*others, [&](const std::string& file) {
        return chosen == choices.end() ||
               (*chosen != others && std::ranges::count(**chosen, file) == 0);
      });
      if (unread == others->end()) continue;
      warnings_.add(
          fmt::format("{} is not read as part of its folder. Name it as an input if it should be.",
                      printable(*unread)));
    }
  }

  RecipeKind recipe_;
  std::string output_;
  const PackOptions& options_;
  Warnings& warnings_;
  std::set<std::string> seen_;
  /// By folder.
  std::map<std::string, std::string> metadata_;
};

}  // namespace

Input::Input(const std::shared_ptr<arrow::Table>& table)
    : reader(std::make_shared<arrow::TableBatchReader>(table)) {}

std::vector<InputFile> expand_inputs(const std::vector<Input>& inputs, RecipeKind recipe,
                                     const std::string& output, const PackOptions& options,
                                     Warnings& warnings) {
  if (inputs.empty()) throw UsageError("there is no input to pack");
  Expander expander(recipe, output, options, warnings);
  for (const Input& input : inputs) expander.add(input);
  if (options.input_name && (options.input_name->empty() ||
                             std::ranges::none_of(expander.files, &InputFile::is_one_pass))) {
    throw UsageError("--input-name gives a name to standard input, a pipe or a program's rows");
  }
  return std::move(expander.files);
}

bool is_array_extension(std::string_view extension) {
  return is_one_of(extension, {"b2nd", "caterva", "npy", "h5", "hdf5", "hdf", "he5", "nc", "nc4"});
}

bool is_text_extension(std::string_view extension) {
  return is_one_of(extension, {"txt", "text", "md", "markdown", "rst"});
}

std::string format_extension(std::string_view path) {
  std::string extension = extension_of(path);
  if (!is_one_of(extension, {"gz", "gzip", "zst", "zstd"})) return extension;
  return extension_of(path.substr(0, path.size() - extension.size() - 1));
}

}  // namespace shardsmith
