#include "formats/zarr/metadata.h"

#include <algorithm>
#include <numeric>

#include "formats/numpy/byte_order.h"

namespace shardsmith::zarr {
namespace {

constexpr int64_t kLargestItem = 16 << 20;
constexpr int64_t kMostParts = 1 << 24;
constexpr size_t kDeepestShards = 8;

Shape cell_in(const Document& value, const Shape& shape) {
  Shape cell = value.get<Shape>();
  // Empty arrays have been written with empty chunks.
  for (size_t i = 0; i < std::min(cell.size(), shape.size()); ++i) {
    if (cell[i] == 0 && shape[i] == 0) cell[i] = 1;
  }
  if (cell.size() != shape.size() || volume(cell) == 0)
    fail<DataError>("its chunks {} do not fit the shape {}", shape_text(cell), shape_text(shape));
  return cell;
}

char separator_in(const Document& value, char otherwise) {
  if (value.is_null()) return otherwise;
  if (value != "." && value != "/") fail<DataError>("{} is no separator of keys", shown(value));
  return value == "." ? '.' : '/';
}

void note_codec(Metadata& array, const std::string& name, const Document& configuration) {
  array.compression += (array.compression.empty() ? "" : ", ") + printable(name);
  if (name != "blosc" || !member(configuration, "cname").is_string()) return;
  const Document& shuffle = member(configuration, "shuffle");
  const char* const filter = shuffle == 2 || shuffle == "bitshuffle"  ? "bitshuffle, "
                             : shuffle == 0 || shuffle == "noshuffle" ? ""
                                                                      : "shuffle, ";
  array.compression +=
      fmt::format(" ({}{})", filter, printable(configuration.at("cname").get<std::string>()));
}

void read_version_2(Metadata& array, const Document& document) {
  Document codecs = member(document, "filters");
  if (const Document& last = member(document, "compressor"); !last.is_null())
    codecs.push_back(last);
  for (const Document& codec : codecs) {
    if (member(codec, "id") == "pickle") array.steps.add("pickle", codec, array.dtype);
  }
  array.dtype = dtype_of_version_2(document.at("dtype"));
  array.cells = {cell_in(document.at("chunks"), array.shape)};
  array.separator = separator_in(member(document, "dimension_separator"), '.');
  const Document& order = document.at("order");
  if (order != "C" && order != "F") fail<DataError>("its order {} is not C or F", shown(order));
  if (order == "F") std::ranges::reverse(array.order);
  array.steps = Steps(volume(array.chunks(), array.dtype.bytes));
  Dtype items = array.dtype;
  for (const Document& codec : codecs) {
    array.steps.add(codec.at("id"), codec, items);
    note_codec(array, codec.at("id"), codec);
  }
}

void transpose(Metadata& array, const Document& given) {
  AxisOrder plain(array.order.size());
  std::iota(plain.begin(), plain.end(), 0);
  // The letters are from a draft of the specification.
  const AxisOrder order = given == "C"   ? plain
                          : given == "F" ? AxisOrder(plain.rbegin(), plain.rend())
                                         : given.get<AxisOrder>();
  if (order.size() != plain.size() || !std::ranges::is_permutation(order, plain))
    fail<DataError>("{} is no order of its axes", shown(given));
  if (std::ranges::count(array.steps.all, Step::kDelta, &Step::kind) > 0)
    throw DataError("the codec 'transpose' is not supported after 'delta'");
  array.order = reordered(array.order, order);
}

void add_byte_order(Steps& steps, const Document& configuration, const Dtype& items) {
  const Document& endian = member(configuration, "endian");
  if (endian.is_null() || endian == "little") return;
  if (endian != "big") fail<DataError>("{} is no byte order", shown(endian));
  if (!items.fields.empty()) throw DataError("big-endian structures are not supported");
  steps.add_swap(word_bytes(items));
}

std::string without_package(const std::string& name) {
  constexpr std::string_view kPackage = "numcodecs.";
  return name.substr(name.starts_with(kPackage) ? kPackage.size() : 0);
}

Steps index_steps(const Document& codecs, int64_t parts) {
  Steps steps(16 * parts);
  Dtype items{'u', 8};
  for (const Document& codec : codecs) {
    const auto [name, configuration] = extension_in(codec);
    if (name == "bytes") {
      add_byte_order(steps, configuration, items);
    } else {
      steps.add(without_package(name), configuration, items);
    }
  }
  if (std::ranges::any_of(steps.all, &Step::compresses))
    throw DataError("the index of its shards is compressed, so its size is unknown");
  return steps;
}

void read_codecs(Metadata& array, const Document& codecs);

// Returns the shard's own steps, for the codecs that follow.
Steps& read_sharding(Metadata& array, const Document& configuration) {
  if (!array.steps.all.empty())
    fail<DataError>("the codec '{}' is not supported around shards", array.steps.all[0].name);
  const size_t level = array.shardings.size();
  if (level == kDeepestShards) fail<DataError>("its shards nest more than {} deep", level);
  const Shape outer = array.chunks();
  const Shape stored = cell_in(configuration.at("chunk_shape"), outer);
  Shape inner(stored.size());
  for (size_t i = 0; i < stored.size(); ++i) inner[array.order[i]] = stored[i];
  const int64_t parts = volume(grid_of(outer, inner));
  if (!std::ranges::equal(outer, inner, [](int64_t a, int64_t b) { return a % b == 0; }))
    fail<DataError>("its chunks {} do not divide {}", shape_text(inner), shape_text(outer));
  if (parts > kMostParts) throw DataError("its shards pass the limit of 16 million chunks");
  const Document& location = member(configuration, "index_location");
  if (!location.is_null() && location != "start" && location != "end")
    fail<DataError>("{} is no place for a shard's index", shown(location));
  array.cells.push_back(inner);
  array.shardings.push_back({array.order, parts, location == "start",
                             index_steps(configuration.at("index_codecs"), parts), Steps()});
  read_codecs(array, configuration.at("codecs"));
  const bool is_last = level + 1 == array.shardings.size();
  const Steps& part = is_last ? array.steps : array.shardings[level + 1].steps;
  Sharding& sharding = array.shardings[level];
  return sharding.steps =
             Steps(volume(Shape{parts}, part.coded_bytes) + sharding.index_steps.coded_bytes);
}

void read_codecs(Metadata& array, const Document& codecs) {
  array.steps = Steps(volume(array.chunks(), array.dtype.bytes));
  Steps* steps = &array.steps;
  Dtype items = array.dtype;
  bool has_bytes = false;
  for (const Document& codec : codecs) {
    const auto [name, configuration] = extension_in(codec);
    const bool makes_bytes = is_one_of(name, {"bytes", "endian", "sharding_indexed"});
    if (has_bytes && (makes_bytes || name == "transpose"))
      fail<DataError>("its codec '{}' comes after the items have become bytes", name);
    has_bytes = has_bytes || makes_bytes;
    if (name == "transpose") {
      transpose(array, configuration.at("order"));
    } else if (name == "sharding_indexed") {
      steps = &read_sharding(array, configuration);
    } else if (makes_bytes) {
      add_byte_order(*steps, configuration, items);
    } else {
      // Zarr's own codec of this name has no leading byte.
      steps->add(name == "packbits" ? "zarr.packbits" : without_package(name), configuration,
                 items);
      note_codec(array, without_package(name), configuration);
    }
  }
  if (!has_bytes) throw DataError("none of its codecs turns items into bytes");
}

void check_understood(const Document& document) {
  for (const auto& [key, value] : document.items()) {
    if (is_one_of(key, {"zarr_format", "node_type", "shape", "data_type", "chunk_grid",
                        "chunk_key_encoding", "fill_value", "codecs", "attributes",
                        "storage_transformers", "dimension_names"})) {
      continue;
    }
    if (member(value, "must_understand") != false)
      fail<DataError>("its metadata has the field '{}', which shardsmith lacks", printable(key));
  }
  for (const Document& transformer : member(document, "storage_transformers")) {
    fail<DataError>("it needs the storage transformer '{}', which shardsmith lacks",
                    printable(extension_in(transformer).name));
  }
}

void read_version_3(Metadata& array, const Document& document) {
  check_understood(document);
  array.dtype = dtype_of_version_3(document.at("data_type"));
  const Extension grid = extension_in(document.at("chunk_grid"));
  if (grid.name != "regular")
    fail<DataError>("its chunk grid '{}' is not supported", printable(grid.name));
  array.cells = {cell_in(grid.configuration.at("chunk_shape"), array.shape)};
  const Extension keys = extension_in(document.at("chunk_key_encoding"));
  if (!is_one_of(keys.name, {"default", "v2"}))
    fail<DataError>("its chunk key encoding '{}' is not supported", printable(keys.name));
  array.has_key_prefix = keys.name == "default";
  array.separator =
      separator_in(member(keys.configuration, "separator"), array.has_key_prefix ? '/' : '.');
  read_codecs(array, document.at("codecs"));
}

std::string fill_in(const Document& value, const Dtype& dtype) {
  if (dtype.bytes > kLargestItem) throw DataError("its items pass the limit of 16 MiB");
  if (value.is_null()) {
    const bool is_time = dtype.kind == 'M' || dtype.kind == 'm';
    return is_time ? fill_in("NaT", dtype) : std::string(dtype.bytes, '\0');
  }
  std::optional<std::string> item = item_of(value, dtype);
  if (!item) fail<DataError>("its fill value {} is not of {}", shown(value), dtype.text());
  return std::move(*item);
}

}  // namespace

Metadata::Metadata(const Node& node) : version(node.version) {
  reading_metadata([&] {
    shape = node.document.at("shape").get<Shape>();
    if (shape.size() > kMostAxes) fail<DataError>("it has more than {} axes", kMostAxes);
    volume(shape);
    order.resize(shape.size());
    std::iota(order.begin(), order.end(), 0);
    (version == 2 ? read_version_2 : read_version_3)(*this, node.document);
    fill = fill_in(member(node.document, "fill_value"), dtype);
  });
}

std::string Metadata::key_of(const Shape& position) const {
  std::string key = has_key_prefix ? "c" : "";
  for (const int64_t index : position) {
    if (!key.empty()) key += separator;
    key += std::to_string(index);
  }
  return key.empty() ? "0" : key;
}

}  // namespace shardsmith::zarr
