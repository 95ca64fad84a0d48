#include <algorithm>
#include <set>

#include "base/text.h"
#include "pack/kinds/cgns/cgns.h"
#include "simulation/measure.h"
#include "simulation/plaid/layout.h"
#include "simulation/stored_sample.h"

namespace shardsmith {
namespace {

// A sample's distinct values, however they are spread over steps and files.
class NodeValues {
 public:
  void add(const StoredNode& node) {
    if (node.dtype.empty()) return;
    values_.insert(hash128(node.path + '\0' + (node.is_in_file() ? to_hex(node.hash) : node.data)));
  }
  Digest key() const {
    Hasher hasher;
    for (const Digest& value : values_) hasher.add(bytes_of(std::span(value)));
    return hasher.digest();
  }

 private:
  std::set<Digest> values_;
};

// Deeper down, a table called metadata is a solver's own.
bool is_sample_list(std::string_view file) {
  const size_t slash = file.rfind('/');
  return is_file_list(file) &&
         (slash == std::string_view::npos || !split_of_keyword(file.substr(0, slash)).empty());
}

class CgnsKind : public Kind {
 public:
  CgnsKind()
      : Kind({"cgns", "Pack simulation samples, storing each mesh once", "runs/ -o dataset"}) {}

  PackOptions defaults() const override {
    PackOptions options = Kind::defaults();
    options.shard_rows = 1000;
    return options;
  }
  void complete(PackOptions& options) const override {
    Kind::complete(options);
    const std::string unit = options.sample_per.value_or("");
    if (is_one_of(unit, {"", "file", "folder"})) return;
    fail<UsageError>("--sample-per must be file or folder, not '{}'", printable(unit));
  }
  void warn_of_unused(const PackOptions& given, std::span<const InputFile> inputs,
                      const SourceContext& context) const override {
    Kind::warn_of_unused(given, inputs, context);
    if (given.sample_per &&
        std::ranges::count(inputs, InputFile::Form::kFolder, &InputFile::form) == 0) {
      context.warnings->add("--sample-per has no effect, since no input is a folder of samples");
    }
  }

  void record(const PackOption& option, const Json& value, const PackOptions& options,
              Json& recorded) const override {
    if (option.kinds == summary.name) recorded["samples"] = true;
    Kind::record(option, value, options, recorded);
  }

  bool adds(const arrow::Schema& /*schema*/, std::string_view column,
            const Settings& /*settings*/) const override {
    return is_cgns_output(column);
  }
  std::vector<std::string> usual_names(const Settings& /*settings*/) const override {
    return usual_list_names();
  }
  bool stores_files_of(std::string_view column, const Settings& settings) const override {
    const auto& named = settings.options.sample_column;
    return named ? name_key(column) == name_key(*named)
                 : is_plain_path_name(column) ||
                       is_one_of(name_key(column), {"cgns", "samplepath", "folder", "sample"});
  }
  void check_staged(const arrow::Field& /*field*/) const override {}

  DiscoveryOptions discovery(const PackOptions& options) const override {
    DiscoveryOptions result = Kind::discovery(options);
    result.wanted = "sample, since it has no CGNS file or VTU file";
    result.choose = [](const DataFolder& folder) -> std::optional<FolderChoice> {
      if (!folder.has(is_mesh_extension) &&
          std::ranges::none_of(folder.file_lists(), is_sample_list))
        return {};
      return row_files(folder, is_mesh_extension, is_sample_list);
    };
    result.has_own_layout = [this](std::string_view folder) {
      const std::string path(folder);
      return plaid::find_layout(path).kind != plaid::Layout::Kind::kNone ||
             !tables_of(path).empty();
    };
    return result;
  }
  // As `export cgns` leaves them.
  std::map<std::string, std::string> tables_of(const std::string& folder) const override {
    std::map<std::string, std::string> tables;
    for (const io::Entry& entry : io::list(folder)) {
      if (io::is_litter(entry.name)) continue;
      std::string table = io::join(folder, entry.name + "/metadata.arrow");
      if (entry.kind != io::Kind::kFolder || !io::exists(table)) return {};
      tables[entry.name] = std::move(table);
    }
    return tables;
  }
  bool is_own_file(const InputFile& input, const Settings& /*settings*/) const override {
    return is_mesh_file(input.location);
  }
  std::unique_ptr<Source> open(const InputFile& input,
                               const SourceContext& context) const override {
    if (input.input.samples) return sample_program_source(input);
    return is_of_files(input, context.settings) ? sample_path_source(input, context) : nullptr;
  }

  std::string name_column() const override { return "id"; }
  // A sample may be a folder of steps.
  std::string file_of(std::string_view path) const override {
    return is_mesh_extension(extension_of(path)) ? std::string(path) : io::join(path, ".");
  }
  void identify_file(const Rows& rows, int64_t /*row*/, const InputFile& /*input*/,
                     const Settings& settings, FileIdentity& identity) const override {
    NodeValues values;
    const Measurer measurer(settings.options.float32);
    for (const SamplePart& part : sample_in(rows)->parts) {
      for (const MeasuredNode& node : measurer.measure(part.open()).nodes) values.add(node.stored);
    }
    identity.key = values.key();
  }
  std::vector<std::string> identity_columns(const Settings& /*settings*/) const override {
    return {"sample"};
  }
  void identify_row(const arrow::RecordBatch& batch, int64_t row,
                    FileIdentity& identity) const override {
    NodeValues values;
    for (const StoredNode& node : decode_sample(*batch.column_data()[0], row).nodes)
      values.add(node);
    identity.key = values.key();
  }

  std::unique_ptr<Recipe> recipe(const RecipeContext& context) const override {
    return cgns_recipe(context);
  }
  CompleteRows settle(const Staged& staged, std::vector<BlobEntry>& blobs,
                      Manifest& manifest) const override {
    return settle_samples(staged, blobs, manifest);
  }
};

}  // namespace

const Kind& cgns_kind() {
  static const CgnsKind kind;
  return kind;
}

}  // namespace shardsmith
