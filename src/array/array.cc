#include "shardsmith/array.h"

#include <algorithm>
#include <utility>

#include "array/store.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "formats/blosc2/frame.h"
#include "formats/hdf5/dataset.h"
#include "formats/numpy/item_text.h"
#include "formats/numpy/npy.h"
#include "formats/shard_file.h"
#include "formats/tar/tar_reader.h"
#include "io/folder.h"
#include "io/replacement.h"

namespace shardsmith {
namespace {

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

bool starts_netcdf3(std::string_view head) {
  return head.starts_with("CDF") && head.size() > 3 && head[3] <= 5;
}

[[noreturn]] void refuse(std::string_view contents) {
  if (starts_netcdf3(contents))
    throw DataError("it is classic NetCDF, not NetCDF-4. `nccopy -k nc4` converts it.");
  if (contents.starts_with("PK\x03\x04"))
    throw DataError("it is a zip archive, such as .npz. Unpack it.");
  if (contents.starts_with("\x1F\x8B")) throw DataError("it is compressed with gzip. Unpack it.");
  if (contents.starts_with("version https://git-lfs"))
    throw DataError("it is a Git LFS pointer. Run `git lfs pull`.");
  throw DataError("it is not a Blosc2, .npy, HDF5 or NetCDF-4 file");
}

ArrayStorePtr open_store(const std::string& path, BufferPtr contents,
                         const std::optional<std::string>& name) {
  const std::string_view bytes(*contents);
  if (!bytes.starts_with(kNpyMagic) && !blosc::starts_frame(bytes)) {
    if (!hdf5::is_hdf5(bytes)) refuse(bytes);
    return hdf5_store(path, std::move(contents), name);
  }
  if (name) throw UsageError("it is not HDF5, so its one array has no name");
  if (blosc::starts_frame(bytes)) return b2nd_store(std::move(contents));
  NpyFile npy = parse_npy(bytes);
  return strided_store({npy.values.data(), std::move(npy.strides)}, std::move(npy.shape),
                       std::move(npy.dtype), {}, std::move(contents), "npy");
}

Array finish(ArrayStorePtr store, const std::string& path) {
  if (store->shape.size() > kMostAxes) fail<DataError>("it has more than {} axes", kMostAxes);
  volume(store->shape, store->dtype.bytes);
  store->path = path;
  store->dtype_text = store->dtype.text();
  return Array(std::move(store));
}

BufferPtr map_array(const std::string& path) {
  if (path.find('\0') != std::string::npos) fail<UsageError>("'{}' is not a path", printable(path));
  io::check_location(path);
  const io::Kind kind = io::status(path).kind;
  if (kind == io::Kind::kFolder || kind == io::Kind::kOther) {
    fail<DataError>("{} is not a file. Zarr, sparse Blosc2 frames and pipes are not supported.",
                    printable(path, 1000));
  }
  return io::map_file(path);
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
  return finish(
      strided_store({static_cast<const char*>(data), std::move(strides)}, description.shape,
                    std::move(dtype), description.attributes, nullptr, "memory"),
      "");
}

Array Array::from_function(BoxReader read, const Description& description, Shape chunks) {
  if (chunks.size() != description.shape.size() || volume(chunks) == 0) chunks.clear();
  return finish(function_store(std::move(read), description, std::move(chunks)), "");
}

const Shape& Array::shape() const { return store_->shape; }
const std::string& Array::dtype() const { return store_->dtype_text; }
int64_t Array::item_bytes() const { return store_->dtype.bytes; }
const Shape& Array::chunks() const { return store_->chunks; }

Attributes Array::attributes() const {
  return naming_errors(store_->path, [&] { return store_->attributes(); });
}

ArrayInfo Array::info() const {
  ArrayInfo info{.path = store_->path,
                 .shape = shape(),
                 .dtype = dtype(),
                 .chunks = chunks(),
                 .bytes = volume(shape(), item_bytes()),
                 .attributes = attributes()};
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
  io::check_location(path);
  if (io::is_url(path) && !name) {
    ArrayStorePtr frame =
        naming_errors(path, [&] { return remote_b2nd_store(io::FileBytes(path)); });
    if (frame) return finish(std::move(frame), path);
  }
  BufferPtr contents = map_array(path);
  return naming_errors(name ? path + ":" + *name : path,
                       [&] { return finish(open_store(path, std::move(contents), name), path); });
}

Array open_array(std::shared_ptr<arrow::Buffer> contents, const std::optional<std::string>& name) {
  return naming_errors("", [&] { return finish(open_store("", std::move(contents), name), ""); });
}

bool is_array_file(const std::string& path) {
  if (io::status(path).kind != io::Kind::kFile) return false;
  const io::FileBytes file(path);
  const BufferPtr contents =
      file.mapped() ? file.mapped() : file.read(0, std::min<int64_t>(file.size(), 64 << 10));
  const std::string_view bytes(*contents);
  // A table may hold HDF5 files, and one may happen to lie where a user block would end.
  if (starts_parquet(bytes) || starts_ipc_file(bytes) || starts_ipc_stream(bytes) ||
      is_tar(bytes.substr(0, kTarBlockBytes))) {
    return false;
  }
  return bytes.starts_with(kNpyMagic) || blosc::starts_frame(bytes) || starts_netcdf3(bytes) ||
         hdf5::is_hdf5(bytes);
}

std::vector<std::string> array_names(const std::string& path) {
  const BufferPtr contents = map_array(path);
  const std::string_view bytes(*contents);
  if (bytes.starts_with(kNpyMagic) || blosc::starts_frame(bytes) || !hdf5::is_hdf5(bytes))
    return {""};
  return naming_errors(path, [&] { return hdf5::dataset_names(path, bytes); });
}

}  // namespace shardsmith
