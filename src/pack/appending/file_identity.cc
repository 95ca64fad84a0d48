#include "pack/appending/file_identity.h"

#include <algorithm>
#include <set>

#include "base/heartbeat.h"
#include "base/md5.h"
#include "base/shape.h"
#include "base/text.h"
#include "columns/file_column.h"
#include "formats/image/image.h"
#include "pack/placed_rows.h"
#include "pack/samples/sample_files.h"
#include "pack/samples/sample_parts.h"
#include "simulation/measure.h"

namespace shardsmith {
namespace {

std::string cell_text(const arrow::RecordBatch& batch, const std::string& column, int64_t row) {
  const int position = batch.schema()->GetFieldIndex(column);
  if (position < 0) return "";
  const arrow::ArrayData& values = *batch.column_data()[position];
  if (!holds_paths(*values.type) && !holds_bytes(*values.type)) return "";
  return std::string(part_at(values, row, "path").value_or(""));
}

std::function<Digest()> caption_digest(const arrow::RecordBatch& batch, int64_t row) {
  return [digest = hash128(cell_text(batch, "caption", row))] { return digest; };
}

std::string array_column_of(const Settings& settings) {
  return settings.array_column.empty() ? "array" : settings.array_column[0];
}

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

void identify_file(const Rows& rows, int64_t row, const InputFile& input, const Settings& settings,
                   FileIdentity& identity) {
  const arrow::RecordBatch& batch = *rows.batch;
  if (settings.samples) {
    NodeValues values;
    const Measurer measurer(settings.float32);
    for (const SamplePart& part : rows.sample->parts) {
      for (const MeasuredNode& node : measurer.measure(part.open()).nodes) values.add(node.stored);
    }
    identity.key = values.key();
  } else if (settings.arrays) {
    const std::string place = cell_text(batch, "array", row);
    const std::string path(io::exists(place) ? place : without_dataset_name(place));
    std::optional<std::string> name;
    if (!settings.name.empty()) name = settings.name;
    if (path.size() < place.size()) name = place.substr(path.size() + 1);
    identify_array([path, name] { return open_array(path, name); }, identity);
  } else if (!settings.tokenizer.empty()) {
    identity.key = hash128(to_hex(sha256(cell_text(batch, batch.column_name(1), row))));
  } else {
    const std::string image = io::read_file(io::join(input.location, identity.name));
    probe_image(image);
    identity.key = hash128(to_hex(md5(image)));
    identity.whole = caption_digest(batch, row);
  }
}

}  // namespace

bool is_file_set(const InputFile& input, const Settings& settings) {
  if (input.kind != InputFile::Kind::kFile) return input.folder != nullptr;
  const std::string& path = input.location;
  if (settings.samples) return is_cgns_file(path);
  if (settings.arrays) return is_array_extension(extension_of(path)) || is_array_file(path);
  return !settings.tokenizer.empty() && !settings.lines &&
         is_text_extension(format_extension(path));
}

FileIdentity identity_of_file(const Rows& rows, int64_t row, const InputFile& input,
                              const Settings& settings) {
  FileIdentity identity{
      cell_text(*rows.batch, settings.arrays || settings.samples ? "id" : "file_name", row)};
  try {
    identify_file(rows, row, input, settings, identity);
  } catch (const DataError&) {
    identity.key.reset();
  } catch (const UsageError&) {
    identity.key.reset();
  } catch (const NotFoundError&) {
    identity.key.reset();
  }
  return identity;
}

bool has_key(const std::string& path, const Digest& key, const SourceContext& context) {
  const io::Status status = io::status(path);
  if (status.kind != io::Kind::kFile) return status.kind == io::Kind::kFolder;
  if (is_of_images(context.recipe)) return hash128(to_hex(md5(io::read_file(path)))) == key;
  const InputFile file{.name = io::name_of(path), .input = path, .location = path};
  if (!is_file_set(file, context.settings)) return false;
  const std::unique_ptr<Source> source = open_source(file, context);
  Hasher unused;
  for (Chunk chunk; (chunk = source->read(1, unused)).records > 0;) {
    const Rows rows = chunk.decode();
    if (!rows.lines.empty() && identity_of_file(rows, 0, file, context.settings).key == key)
      return true;
  }
  return false;
}

std::vector<std::string> identity_columns(const arrow::Schema& schema, const Settings& settings) {
  // The first is the one that the key cannot do without.
  std::vector<std::string> names = {"md5", "caption", "file_name"};
  if (!settings.tokenizer.empty()) names = {"id", "file_name"};
  if (settings.arrays) names = {array_column_of(settings), "id"};
  if (settings.samples) names = {"sample", "id"};
  if (schema.GetFieldIndex(names[0]) < 0) return {};
  std::erase_if(names, [&](const std::string& name) { return schema.GetFieldIndex(name) < 0; });
  return names;
}

FileIdentity identity_of_row(const arrow::RecordBatch& batch, int64_t row,
                             const Settings& settings) {
  FileIdentity identity{
      cell_text(batch, settings.arrays || settings.samples ? "id" : "file_name", row)};
  if (!is_valid(*batch.column_data()[0], row)) return identity;
  const std::string first = settings.samples ? "" : cell_text(batch, batch.column_name(0), row);
  if (settings.samples) {
    NodeValues values;
    for (const StoredNode& node : decode_sample(*batch.column_data()[0], row).nodes) {
      values.add(node);
    }
    identity.key = values.key();
  } else if (settings.arrays) {
    identify_array([first] { return open_array(first); }, identity);
  } else {
    identity.key = hash128(first);
    if (settings.tokenizer.empty()) identity.whole = caption_digest(batch, row);
  }
  return identity;
}

}  // namespace shardsmith
