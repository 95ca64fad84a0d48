#include "shardsmith/array.h"

#include <algorithm>
#include <utility>

#include "array/containers.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "formats/numpy/item_text.h"
#include "formats/numpy/npy.h"
#include "formats/retired_files.h"
#include "formats/shard_file.h"
#include "formats/tar/tar_reader.h"
#include "io/folder.h"
#include "io/keyed_file.h"
#include "io/read_ahead.h"
#include "io/replacement.h"

namespace shardsmith {
namespace {

class FunctionStore : public ArrayStore {
 public:
  FunctionStore(Array::BoxReader reader, const Array::Description& description, Shape best_chunks)
      : reader_(std::move(reader)),
        attributes_(with_dims(description.attributes, description.dims)) {
    shape = description.shape;
    chunks = std::move(best_chunks);
    dtype = parse_dtype(description.dtype);
  }

  // Reads the box around the selection.
  void read(const Selection& selection, char* out, int threads) const override {
    Selection within = selection;
    Shape start;
    Shape extents;
    for (Selection::Axis& axis : within.axes) {
      start.push_back(axis.index(0));
      extents.push_back(axis.index(axis.count - 1) + 1 - start.back());
      axis.start -= start.back();
      for (Selection::Pick& pick : axis.picks) pick.index -= start.back();
    }
    const BufferPtr box = allocate<char>(volume(extents, dtype.bytes));
    reader_(start, extents, box->mutable_span_as<std::byte>());
    copy_selection({box->data_as<char>(), strides_of(extents, dtype.bytes)}, dtype.bytes, within,
                   out, threads);
  }
  void describe(ArrayInfo& info) const override { info.format = "memory"; }
  Attributes attributes() const override { return attributes_; }

 private:
  Array::BoxReader reader_;
  Attributes attributes_;
};

template <typename Action>
auto naming_errors(const std::string& path, const Action& action) {
  const auto name = [&] { return path.empty() ? "the array" : printable(path, 1000); };
  try {
    return action();
  } catch (const DataError& error) {
    fail<DataError>("{}: {}", name(), error.what());
  } catch (const UsageError& error) {
    fail<UsageError>("{}: {}", name(), error.what());
  }
}

// All of a file that is mapped or small, and otherwise its first bytes.
ArrayLocation start_of_file(const std::string& path) {
  constexpr int64_t kStartBytes = 64 << 10;
  const io::FileBytes file = open_maybe_retired(path);
  if (file.mapped() || file.size() <= kStartBytes) return {path, file.read(0, file.size())};
  return {path, file.read(0, kStartBytes), file};
}

// A server may know no folders, or deny a look at one, and still give the files in it.
io::Kind kind_of_place(const std::string& path) {
  if (!io::capabilities(path).is_remote) return io::status(path).kind;
  const auto holds_arrays = [&] {
    try {
      return container_of({path}) != nullptr;
    } catch (const StorageError&) {
      return false;
    }
  };
  try {
    const io::Kind kind = io::status(path).kind;
    return kind == io::Kind::kMissing && holds_arrays() ? io::Kind::kFolder : kind;
  } catch (const io::Denied&) {
    if (!holds_arrays()) throw;
    return io::Kind::kFolder;
  }
}

ArrayLocation locate_arrays(const std::string& path) {
  if (path.find('\0') != std::string::npos) fail<UsageError>("'{}' is not a path", printable(path));
  io::check_location(path);
  const io::Kind kind = kind_of_place(path);
  if (kind == io::Kind::kOther)
    fail<DataError>("{} is not a file. Pipes are not supported.", printable(path, 1000));
  if (kind == io::Kind::kFolder) return {path};
  if (!io::capabilities(path).maps) {
    ArrayLocation start = start_of_file(path);
    const Container* const container = container_of(start);
    if (!start.unmapped || (container != nullptr && container->fetches_parts)) return start;
  }
  ArrayLocation place{path, io::map_file(path)};
  io::read_ends_ahead(place.bytes());
  return place;
}

// Calls use(items) with each part of a selection in turn.
void read_in_parts(const ArrayStore& store, const Key& key,
                   const std::function<void(std::string_view)>& use) {
  constexpr int64_t kPartBytes = 256 << 20;
  for_each_part(key, store.shape, store.dtype.bytes, kPartBytes, [&](const Key& part) {
    const BufferPtr items = allocate<char>(select(part, store.shape, store.dtype.bytes).bytes);
    store.read_key(part, items->mutable_span_as<char>(), thread_count(0));
    use(std::string_view(*items));
  });
}

}  // namespace

Array make_array(ArrayStorePtr store, const std::string& path) {
  if (store->shape.size() > kMostAxes) fail<DataError>("it has more than {} axes", kMostAxes);
  volume(store->shape, store->dtype.bytes);
  store->path = path;
  store->dtype_text = store->dtype.text();
  return Array(std::move(store));
}

void ArrayStore::read_key(const Key& key, std::span<char> out, int threads) const {
  const Selection selection = select(key, shape, dtype.bytes);
  if (std::ssize(out) != selection.bytes) {
    fail<UsageError>("the selection has {} bytes, and the buffer {}", selection.bytes, out.size());
  }
  if (selection.bytes > 0) naming_errors(path, [&] { read(selection, out.data(), threads); });
}

Array::Array(std::shared_ptr<const ArrayStore> store) : store_(std::move(store)) {}

Array Array::from_memory(const void* data, const Description& description, Shape strides) {
  Dtype dtype = parse_dtype(description.dtype);
  volume(description.shape, dtype.bytes);
  if (strides.empty()) strides = strides_of(description.shape, dtype.bytes);
  if (strides.size() != description.shape.size())
    throw UsageError("an array has a stride for each axis");
  return make_array(
      strided_store({static_cast<const char*>(data), std::move(strides)}, description.shape,
                    std::move(dtype), with_dims(description.attributes, description.dims), nullptr,
                    "memory"),
      "");
}

Array Array::from_function(BoxReader read, const Description& description, Shape chunks) {
  if (chunks.size() != description.shape.size() || volume(chunks) == 0) chunks.clear();
  return make_array(
      std::make_unique<FunctionStore>(std::move(read), description, std::move(chunks)), "");
}

const Shape& Array::shape() const { return store_->shape; }
const std::string& Array::dtype() const { return store_->dtype_text; }
int64_t Array::item_bytes() const { return store_->dtype.bytes; }
const Shape& Array::chunks() const { return store_->chunks; }

Attributes Array::attributes() const {
  Attributes attributes = naming_errors(store_->path, [&] { return store_->attributes(); });
  if (attributes.contains(kDimsAttribute) && !dims().empty()) attributes.erase(kDimsAttribute);
  return attributes;
}

Dims Array::dims() const {
  return naming_errors(store_->path, [&] { return store_->dims(); });
}

ArrayInfo Array::info() const {
  ArrayInfo info{.path = store_->path,
                 .shape = shape(),
                 .dtype = dtype(),
                 .chunks = chunks(),
                 .bytes = volume(shape(), item_bytes()),
                 .attributes = attributes(),
                 .dims = dims()};
  naming_errors(store_->path, [&] { store_->describe(info); });
  return info;
}

Shape Array::shape_of(const Key& key) const { return select(key, shape(), item_bytes()).shape; }

void Array::read(const Key& key, std::span<std::byte> out) const {
  store_->read_key(key, {reinterpret_cast<char*>(out.data()), out.size()}, thread_count(0));
}

void Array::print(const Key& key, const std::function<void(std::string_view)>& print) const {
  const Shape extents = shape_of(key);
  const size_t rank = extents.size();
  if (volume(extents) == 0) return print("[]\n");
  Shape position(rank);
  std::string text(rank, '[');
  read_in_parts(*store_, key, [&](std::string_view items) {
    for (size_t at = 0; at < items.size(); at += item_bytes()) {
      append_items(text, store_->dtype, {}, &items[at]);
      next_position(position, extents);
      const size_t ended =
          std::find_if(position.rbegin(), position.rend(), std::identity()) - position.rbegin();
      text.append(ended, ']');
      if (ended == rank) {
        text += '\n';
      } else if (ended == 0) {
        text += ", ";
      } else {
        text.append(",\n").append(rank - ended, ' ').append(ended, '[');
      }
      if (text.size() > 1 << 16) print(std::exchange(text, ""));
    }
  });
  print(text);
}

void Array::save(const Key& key, const std::string& path) const {
  const std::string header = npy_header(store_->dtype, shape_of(key));
  io::Replacement replacement(path, io::Sync::kYes);
  io::OutputFile file(replacement.staged(), io::Sync::kYes);
  file.write(header);
  read_in_parts(*store_, key, [&](std::string_view items) { file.write(items); });
  file.close();
  replacement.publish();
}

Array open_array(const std::string& path, const std::optional<std::string>& name) {
  const std::string own = io::pinned(path);
  const ArrayLocation place = locate_arrays(own);
  return naming_errors(name ? path + ":" + *name : path,
                       [&] { return make_array(open_container(place, name), own); });
}

Array open_array(std::shared_ptr<arrow::Buffer> contents, const std::optional<std::string>& name) {
  const ArrayLocation place{"", std::move(contents)};
  return naming_errors("", [&] { return make_array(open_container(place, name), ""); });
}

bool is_array_file(const std::string& path) {
  io::Kind kind{};
  try {
    kind = kind_of_place(path);
  } catch (const io::Denied&) {
    return false;  // It may be a dataset. If not, opening it says so again.
  }
  if (kind != io::Kind::kFile) return kind == io::Kind::kFolder && container_of({path}) != nullptr;
  const ArrayLocation place = start_of_file(path);
  const std::string_view bytes = place.bytes();
  // A table may hold HDF5 files, and one may happen to lie where a user block would end.
  return !starts_parquet(bytes) && !starts_ipc_file(bytes) && !starts_ipc_stream(bytes) &&
         !is_tar(bytes.substr(0, kTarBlockBytes)) && container_of(place) != nullptr;
}

std::vector<std::string> array_names(const std::string& path) {
  const ArrayLocation place = locate_arrays(path);
  const Container* const container = container_of(place);
  if (container == nullptr || container->names == nullptr) return {""};
  return naming_errors(path, [&] { return container->names(place); });
}

Attributes group_attributes(const std::string& path, const std::string& group) {
  const ArrayLocation place = locate_arrays(path);
  const Container* const container = container_of(place);
  if (container == nullptr || container->group_attributes == nullptr) return {};
  return naming_errors(path, [&] { return container->group_attributes(place, group); });
}

}  // namespace shardsmith
