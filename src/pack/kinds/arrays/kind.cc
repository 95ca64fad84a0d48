#include <algorithm>
#include <set>

#include "array/layout.h"
#include "base/heartbeat.h"
#include "base/shape.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "pack/kinds/arrays/arrays.h"
#include "pack/kinds/arrays/as_packed.h"

namespace shardsmith {
namespace {

void add_selection(const Array& array, const Key& key, Hasher& hasher) {
  heartbeat();
  std::vector<std::byte> values(volume(array.shape_of(key), array.item_bytes()));
  array.read(key, values);
  hasher.add(bytes_of(std::span(values)));
}

// Goes down the axes until a slab is small enough to hold.
void add_values(const Array& array, Key key, Hasher& hasher) {
  constexpr int64_t kSlabBytes = 64 << 20;
  const Shape rest(array.shape().begin() + std::ssize(key), array.shape().end());
  const int64_t bytes = volume(rest, array.item_bytes());
  if (bytes <= kSlabBytes || rest.empty()) {
    add_selection(array, key, hasher);
    return;
  }
  const int64_t step = kSlabBytes / (bytes / rest[0]);
  key.emplace_back();
  for (int64_t at = 0; at < rest[0]; at += std::max<int64_t>(step, 1)) {
    key.back() = Slice{at, at + std::max<int64_t>(step, 1)};
    step > 0 ? add_selection(array, key, hasher) : add_values(array, key, hasher);
  }
}

// The key reads one short line, so that not every blob of the dataset is decoded.
void identify_array(const std::function<Array()>& open, FileIdentity& identity) {
  const Array array = open();
  Hasher hasher;
  hasher.add_item(array.dtype());
  Key line;
  for (const int64_t extent : array.shape()) {
    hasher.add_number(extent);
    const bool is_last = line.size() + 1 == array.shape().size();
    line.emplace_back(Slice{extent / 2, (extent / 2) + (is_last ? 256 : 1)});
  }
  add_selection(array, line, hasher);
  identity.key = hasher.digest();
  identity.whole = [open] {
    const Array all = open();
    Hasher whole;
    // The same codes with another scale are other values.
    for (const auto& [name, value] : all.attributes()) {
      whole.add_item(name);
      whole.add_item(value);
    }
    add_values(all, {}, whole);
    return whole.digest();
  };
}

// No array could have these, so no row is to blame.
void check_blocks_fit(const ArrayLayout& layout) {
  if (!layout.blocks || !layout.chunks) return;
  if (std::ranges::equal(*layout.blocks, *layout.chunks, std::less_equal())) return;
  fail<UsageError>("--blocks {} must have the axes of --chunks {}, and be no larger on any",
                   shape_text(*layout.blocks), shape_text(*layout.chunks));
}

class ArraysKind : public Kind {
 public:
  ArraysKind()
      : Kind({"arrays", "Pack N-dimensional arrays, with a row for each",
              "scans.csv -o dataset --array-column volume --array-column mask"}) {}

  void complete(PackOptions& options) const override {
    Kind::complete(options);
    check_layout(options.layout);
    check_blocks_fit(options.layout);
    std::set<std::string> seen;
    for (const std::string& column : options.array_column) {
      if (!seen.insert(name_key(column)).second || name_key(column) == "id") {
        fail<UsageError>("--array-column: '{}' is named twice, or is the id", printable(column));
      }
    }
    auto& filters = options.layout.filters;
    if (filters && filters->empty()) filters = {"none"};
  }
  void warn_of_unused(const PackOptions& given, std::span<const InputFile> inputs,
                      const SourceContext& context) const override {
    Kind::warn_of_unused(given, inputs, context);
    if (given.layout.patch && context.settings.options.layout.blocks)
      context.warnings->add("--patch has no effect, since --blocks sets the shape of a block");
  }

  void record(const PackOption& option, const Json& value, const PackOptions& options,
              Json& recorded) const override {
    if (option.kinds == summary.name) recorded["arrays"] = true;
    Kind::record(option, value, options, recorded);
  }

  bool adds(const arrow::Schema& schema, std::string_view column,
            const Settings& /*settings*/) const override {
    for (const std::string_view part : {"shape", "dtype", "affine", "spacing"}) {
      if (!column.ends_with(part)) continue;
      const std::string prefix(column.substr(0, column.size() - part.size()));
      if (!prefix.empty() && !prefix.ends_with('_')) return false;
      const FieldPtr arrays =
          schema.GetFieldByName(prefix.empty() ? "array" : prefix.substr(0, prefix.size() - 1));
      if (!arrays || !holds_arrays(*arrays)) return false;
      if (part == "shape" || part == "dtype") return true;
      // A list may have a `spacing` of its own, so the pair is known by the affine's type.
      const FieldPtr affine = schema.GetFieldByName(prefix + "affine");
      return affine && schema.GetFieldByName(prefix + "spacing") &&
             affine->type()->Equals(arrow::list(arrow::list(arrow::float64())));
    }
    return false;
  }
  std::vector<std::string> usual_names(const Settings& settings) const override {
    std::vector<std::string> names = usual_list_names();
    std::ranges::copy(settings.options.array_column, std::back_inserter(names));
    return names;
  }
  Use use_of(std::string_view column, const Settings& settings) const override {
    return is_array_name(column) || is_named(column, settings) ? Use::kPath : Use::kOther;
  }
  bool stores_files_of(std::string_view column, const Settings& settings) const override {
    return settings.options.array_column.empty()
               ? is_array_name(column) || is_plain_path_name(column)
               : is_named(column, settings);
  }

  DiscoveryOptions discovery(const PackOptions& options) const override {
    DiscoveryOptions result = Kind::discovery(options);
    result.wanted.insert(0, "array, ");
    result.choose = [tables = result.choose](const DataFolder& folder) {
      const std::vector<std::string> stores = zarr_stores_in(folder);
      if (stores.empty() && !folder.has(is_array_extension)) return tables(folder);
      FolderChoice choice = row_files(folder, is_array_extension);
      choice.is_row = [stores = std::make_shared<const std::vector<std::string>>(stores),
                       is_file = choice.is_row](std::string_view name) {
        return is_file(name) || std::ranges::binary_search(*stores, name);
      };
      return std::optional(choice);
    };
    result.is_store = [](std::string_view folder) { return is_array_file(std::string(folder)); };
    return result;
  }
  bool is_own_file(const InputFile& input, const Settings& /*settings*/) const override {
    return has_array_extension(input.location) || is_array_file(input.location);
  }
  std::unique_ptr<Source> open(const InputFile& input,
                               const SourceContext& context) const override {
    return is_of_files(input, context.settings) ? array_source(input, context)
                                                : Kind::open(input, context);
  }

  std::string name_column() const override { return "id"; }
  std::string file_of(std::string_view path) const override {
    return std::string(path.substr(0, path.find(":/", path.find("://") + 1)));
  }
  void identify_file(const Rows& rows, int64_t row, const InputFile& input,
                     const Settings& settings, FileIdentity& identity) const override {
    const auto found = find_array(text_in(*rows.batch, "array", row), input, settings);
    if (!found) return;
    const auto open = [file = *found, &options = settings.options] {
      return as_packed(open_array(file.path, file.name), options);
    };
    identify_array(open, identity);
  }
  std::vector<std::string> identity_columns(const Settings& settings) const override {
    return {settings.options.array_column.empty() ? "array" : settings.options.array_column[0]};
  }
  void identify_row(const arrow::RecordBatch& batch, int64_t row,
                    FileIdentity& identity) const override {
    identify_array([blob = text_in(batch, batch.column_name(0), row)] { return open_array(blob); },
                   identity);
  }
  void check_listed(std::span<const InputFile> inputs, std::span<const InputEntry> entries,
                    const KeptVersion& kept, const SourceContext& context) const override {
    check_listed_arrays(inputs, entries, kept, context);
  }

  std::unique_ptr<Recipe> recipe(const RecipeContext& context) const override {
    return arrays_recipe(context);
  }

 private:
  static bool is_named(std::string_view column, const Settings& settings) {
    return std::ranges::count(settings.options.array_column, name_key(column), name_key) > 0;
  }
};

}  // namespace

bool is_array_name(std::string_view name) {
  return is_one_of(name_key(name), {"array", "arraypath", "npy", "b2nd"});
}

bool has_array_extension(std::string_view path) {
  return is_array_extension(extension_of(path)) || ascii_lower(path).ends_with(".nii.gz");
}

std::optional<FoundArray> find_array(const std::string& written, const InputFile& input,
                                     const Settings& settings) {
  std::optional<std::string> name = settings.options.name;
  const bool is_blob = !checksum_of_blob(written).empty();
  std::optional<NamedFile> found;
  try {
    found = find_file(written, input, settings);
  } catch (const io::Denied&) {
    if (!is_blob) throw;
  }
  if (is_blob && !found) found = find_file("../" + written, input, settings);
  for (size_t colon = written.find(":/"); !found && colon != std::string::npos;
       colon = written.find(":/", colon + 1)) {
    found = find_file(written.substr(0, colon), input, settings);
    name = written.substr(colon + 1);
  }
  if (!found) return std::nullopt;
  return FoundArray{found->path, name};
}

const Kind& arrays_kind() {
  static const ArraysKind kind;
  return kind;
}

}  // namespace shardsmith
