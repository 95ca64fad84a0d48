#include "array/write.h"

#include <algorithm>

#include "array/layout.h"
#include "array/store.h"
#include "array/tiles.h"
#include "array/zarr/write.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "columns/byte_sink.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/dataset_writer.h"
#include "io/folder.h"
#include "io/replacement.h"

namespace shardsmith {
namespace {

class Writing {
 public:
  Writing(const Array& array, const WriteArrayOptions& options, bool as_hdf5)
      : options_(options),
        source_(array.store()),
        budget_(options.threads),
        attributes_(with_dims(array.attributes(), array.dims())),
        geometry_(choose_geometry(source_.shape, source_.dtype, options.layout, as_hdf5)),
        compression_(choose_compression(source_, geometry_, options.layout)) {}

  // Returns the header, for which it has left room at the start.
  std::string write_frame(const std::function<void(std::string_view)>& append) {
    blosc::FrameWriter frame(geometry_, compression_, true, attributes_);
    append(frame.header());
    encode([&](int64_t number, std::string_view chunk) {
      frame.add_chunk(number, std::ssize(chunk));
      append(chunk);
    });
    append(frame.ending());
    return frame.header();
  }

  BufferPtr write_hdf5(const hdf5::DatasetWriter::Target& target) {
    hdf5::DatasetWriter writer(target, geometry_, compression_, attributes_);
    encode([&](int64_t number, std::string_view chunk) { writer.write(number, chunk); });
    return writer.finish();
  }

 private:
  void encode(const std::function<void(int64_t, std::string_view)>& write) const {
    const auto encode_one = [this](const Tile& tile, const Shape& origin) {
      return tile.encode_box(origin, geometry_.chunks, geometry_, compression_);
    };
    encode_in_order(source_, geometry_, options_, encode_one, write);
  }

  const WriteArrayOptions& options_;
  const ArrayStore& source_;
  ThreadBudget budget_;
  Attributes attributes_;
  blosc::Geometry geometry_;
  blosc::Compression compression_;
};

std::string dataset_name(const WriteArrayOptions& options) {
  const std::string given = options.name.value_or("data");
  std::string name = given.starts_with('/') ? given : "/" + given;
  if (name.ends_with('/') || name.find("//") != std::string::npos ||
      name.find('\0') != std::string::npos) {
    fail<UsageError>("'{}' is not the name of a dataset", printable(given));
  }
  return name;
}

// The contents of the file that is there, if it has other things to keep.
BufferPtr old_file_to_keep(const std::string& path, const std::string& name) {
  if (!io::exists(path)) return nullptr;
  const BufferPtr old = io::map_file(path);
  if (!hdf5::is_hdf5(std::string_view(*old))) return nullptr;
  try {
    return hdf5::holds_more_than(path, name) ? old : nullptr;
  } catch (const DataError& error) {
    fail<ConflictError>("{} is left alone, since what it holds cannot be kept: {}",
                        printable(path, 1000), error.what());
  }
}

bool keep_other_objects(const std::string& path, const std::string& name,
                        const std::string& staged) {
  const BufferPtr old = old_file_to_keep(path, name);
  if (!old) return false;
  io::write_file(staged, std::string_view(*old), io::Sync::kNo);
  return true;
}

// Throws UsageError for a path that can take neither of the two formats that are files.
bool wants_hdf5(const std::string& path, const WriteArrayOptions& options) {
  const std::string extension = extension_of(path);
  if (is_one_of(extension, {"npy", "npz", "nc", "nc4"}) || (options.name && extension == "b2nd")) {
    fail<UsageError>(
        "{}: arrays are written as .b2nd, as .zarr or, given a name or the extension .h5, as HDF5",
        printable(path, 1000));
  }
  const bool as_hdf5 = options.name || is_one_of(extension, {"h5", "hdf5", "hdf"});
  io::check_location(path);
  if (as_hdf5 && io::capabilities(path).is_remote)
    throw UsageError("an array is written to an object store as .b2nd or .zarr");
  return as_hdf5;
}

}  // namespace

blosc::Geometry check_array_target(const std::string& path, const Array::Description& description,
                                   const WriteArrayOptions& options) {
  thread_count(options.threads);
  if (std::ranges::any_of(description.shape, [](int64_t extent) { return extent < 0; }))
    fail<UsageError>("the shape {} has a negative extent", shape_text(description.shape));
  if (names_zarr_store(path)) return check_zarr_target(path, description, options);
  const bool as_hdf5 = wants_hdf5(path, options);
  blosc::Geometry geometry =
      choose_geometry(description.shape, parse_dtype(description.dtype), options.layout, as_hdf5);
  const io::Replacement trial(path, io::Sync::kNo);
  if (!as_hdf5) return geometry;
  const std::string name = dataset_name(options);
  hdf5::DatasetWriter({"", false, name}, geometry, compression_of(options.layout),
                      description.attributes)
      .finish();
  if (old_file_to_keep(path, name)) hdf5::check_way(path, name);
  return geometry;
}

void write_array(const std::string& path, const Array& array, const WriteArrayOptions& options) {
  if (names_zarr_store(path)) return write_zarr(path, array, options);
  const bool as_hdf5 = wants_hdf5(path, options);
  const io::Sync sync = options.no_sync ? io::Sync::kNo : io::Sync::kYes;
  io::Replacement replacement(path, sync);
  Writing writing(array, options, as_hdf5);
  if (as_hdf5) {
    const std::string name = dataset_name(options);
    writing.write_hdf5(
        {replacement.staged(), keep_other_objects(path, name, replacement.staged()), name});
    io::sync_path(replacement.staged(), sync);
  } else {
    io::OutputFile file(replacement.staged(), sync);
    file.rewrite_start(writing.write_frame([&](std::string_view bytes) { file.write(bytes); }));
    file.close();
  }
  replacement.publish();
}

std::shared_ptr<arrow::Buffer> write_array(const Array& array, const WriteArrayOptions& options) {
  Writing writing(array, options, options.name.has_value());
  if (options.name) return writing.write_hdf5({"", false, dataset_name(options)});
  ByteSink sink;
  const std::string header =
      writing.write_frame([&](std::string_view bytes) { sink.append(bytes); });
  BufferPtr frame = sink.finish();
  header.copy(frame->mutable_data_as<char>(), header.size());
  return frame;
}

}  // namespace shardsmith
