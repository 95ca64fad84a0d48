#include "pack/inputs.h"

#include <arrow/table.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/json_text.h"
#include "base/text.h"
#include "dataset/catalog.h"
#include "dataset/dataset_folder.h"
#include "pack/input_splits.h"
#include "pack/kind.h"

namespace shardsmith {
namespace {

bool is_pipe(const std::string& path) {
  return path == "-" || path == "/dev/stdin" ||
         io::local_storage().status(path).kind == io::Kind::kOther;
}

class Expander {
 public:
  Expander(const Settings& settings, Warnings& warnings)
      : kind_(*settings.kind), options_(settings.options), warnings_(warnings) {}

  void add_one_pass(const Input& input) {
    const bool is_program = input.samples || input.reader || input.producer;
    const char* const name = !is_program ? "<stdin>" : input.samples ? "<samples>" : "<rows>";
    files.push_back({.form = is_program ? InputFile::Form::kProgram : InputFile::Form::kPipe,
                     .name = as_utf8(options_.input_name.value_or(name)),
                     .input = input,
                     .split = input.split,
                     .origins = input.reader ? origins_of(*input.reader) : Origins()});
    if (options_.split) return;
    files.back().shown_split = split_of_origins(files.back(), warnings_);
  }

  void add_found(const FoundFile& found, const Discovery& all, bool keeps_splits,
                 const std::string& asked_split) {
    InputFile file{.input = found.path,
                   .split = asked_split,
                   .partition = found.place.partition,
                   .partition_fields = all.partition_fields,
                   .folder = found.folder,
                   .relative = found.relative,
                   .is_row = found.is_row,
                   .sides = found.sides};
    if ((keeps_splits || found.is_stated) && !kind_.is_drop_in()) {
      file.has_row_splits =
          found.is_row && (found.is_stated || !found.folder->rule().splits().empty());
      if (!file.has_row_splits && (!found.is_stated || !found.place.split.empty())) {
        file.shown_split = packed_split(found.place, found.path, warnings_);
      }
    }
    const io::Status status = io::status(found.path);
    if (status.kind == io::Kind::kMissing) {
      fail<NotFoundError>("{} does not exist", printable(found.path, 1000));
    }
    if (status.kind != io::Kind::kFolder || found.is_store) {
      file.bytes = status.size;
      add_local(std::move(file));
      return;
    }
    const auto tables =
        found.folder ? std::map<std::string, std::string>() : kind_.tables_of(found.path);
    for (const auto& [split, table] : tables) {
      add_found({.path = table, .place = {{split}}, .is_stated = true}, all, true, asked_split);
    }
    file.form = InputFile::Form::kFolder;
    if (tables.empty()) add_local(std::move(file));
  }

  std::vector<InputFile> files;

 private:
  void add_local(InputFile file) {
    const std::string& path = file.input.path;
    // The file's own link is not followed: its neighbours lie beside the link, as in a hub's cache.
    file.location = file.form == InputFile::Form::kFile
                        ? io::join(io::canonical(io::parent_of(path)), io::name_of(path))
                        : io::canonical(path);
    const bool is_listed = file.folder && file.folder->config() != nullptr;
    if (!seen_.emplace(file.location, file.split, is_listed ? file.shown_split : "").second) {
      warnings_.add(fmt::format("{} is named more than once, and is packed once", printable(path)));
      return;
    }
    file.name = as_utf8(io::name_of(file.location));
    files.push_back(std::move(file));
  }

  const Kind& kind_;
  const PackOptions& options_;
  Warnings& warnings_;
  /// A caller or a card may put one file in several splits.
  std::set<std::tuple<std::string, std::string, std::string>> seen_;
};

std::vector<std::string> starting_folders(const InputFile& input, const Settings& settings) {
  if (input.form == InputFile::Form::kFolder) return {input.location};
  if (settings.options.root) return {*settings.options.root};
  if (input.location.empty()) return {input.working_folder};
  return {io::parent_of(input.location), input.working_folder};
}

}  // namespace

Input::Input(const std::shared_ptr<arrow::Table>& table)
    : reader(std::make_shared<arrow::TableBatchReader>(table)) {}

bool is_of_files(const InputFile& input, const Settings& settings) {
  return input.form == InputFile::Form::kFolder ||
         (input.form == InputFile::Form::kFile && settings.kind->is_own_file(input, settings));
}

std::vector<InputFile> expand_inputs(const std::vector<Input>& inputs, const Settings& settings,
                                     const std::string& output, Warnings& warnings) {
  const PackOptions& options = settings.options;
  if (inputs.empty()) throw UsageError("there is no input to pack");
  std::vector<std::string> paths;
  std::vector<bool> is_one_pass;
  bool lacks_split = false;
  for (const Input& input : inputs) {
    io::check_location(input.path);
    is_one_pass.push_back(input.samples || input.reader || input.producer || is_pipe(input.path));
    if (!is_one_pass.back()) paths.push_back(input.path);
    lacks_split |= !is_one_pass.back() && input.split.empty();
  }
  DiscoveryOptions wanted = settings.kind->discovery(options);
  wanted.left_out = DatasetFolder(output).file("");
  Discovery found = discover(paths, wanted, warnings);
  found.require_config(describe_paths(paths));
  std::erase_if(found.files, std::not_fn(&FoundFile::is_in_config));
  std::ranges::stable_sort(found.files, {}, &FoundFile::order);
  const bool keeps_splits = lacks_split && !options.split && keeps_named_splits(found, warnings);

  Expander expander(settings, warnings);
  auto next = found.files.begin();
  for (size_t i = 0, path = 0; i < inputs.size(); ++i) {
    if (is_one_pass[i]) {
      expander.add_one_pass(inputs[i]);
      continue;
    }
    for (; next != found.files.end() && next->source == path; ++next) {
      expander.add_found(*next, found, keeps_splits, inputs[i].split);
    }
    ++path;
  }
  if (options.input_name && (options.input_name->empty() ||
                             std::ranges::none_of(expander.files, &InputFile::is_one_pass))) {
    throw UsageError("--input-name gives a name to standard input, a pipe or a Python iterable");
  }
  return std::move(expander.files);
}

std::optional<NamedFile> find_file(const std::string& written, const InputFile& input,
                                   const Settings& settings) {
  std::vector<std::string> spellings = {written};
  std::string tidy(trim(written));
  std::ranges::replace(tidy, '\\', '/');
  if (tidy != written) spellings.push_back(tidy);
  for (const std::string& folder : starting_folders(input, settings)) {
    for (const std::string& spelling : spellings) {
      const std::string path = io::is_absolute(spelling) ? spelling : io::join(folder, spelling);
      if (io::capabilities(path).is_any_host && io::root_of(path) != io::root_of(folder)) continue;
      if (const io::Status status = io::status(path); status.kind != io::Kind::kMissing)
        return NamedFile{path, status};
    }
  }
  return std::nullopt;
}

}  // namespace shardsmith
