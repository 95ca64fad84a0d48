#include "shardsmith/detail/netcdf.h"

#include "array/zarr/store.h"
#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/json_text.h"
#include "base/text.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/dims.h"
#include "formats/hdf5/metadata/heaps.h"
#include "formats/hdf5/names.h"
#include "formats/netcdf/header.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

// Each item of such a dataset refers to its string in a heap.
std::vector<std::string> texts_of(const hdf5::Dataset& dataset) {
  constexpr int64_t kMostBytes = 1 << 30;
  const auto too_large = [] { throw DataError("its strings pass the limit of 1 GiB"); };
  int64_t total = volume(dataset.shape, sizeof(std::string));
  if (total > kMostBytes) too_large();
  const hdf5::File& file = *dataset.object.file();
  const BufferPtr references = dataset.read_all();
  hdf5::GlobalHeap heap(file);
  std::vector<std::string> texts;
  for (hdf5::Cursor rest(std::string_view(*references), file.widths()); rest.size() > 0;) {
    heartbeat_at(texts.size());
    const std::string_view text = heap.value(rest, 1);
    total += std::ssize(text);
    if (total > kMostBytes) too_large();
    texts.push_back(as_utf8(text.substr(0, text.find('\0'))));
  }
  hdf5::expect(std::ssize(texts) == volume(dataset.shape));
  return texts;
}

std::string start_if_file(const std::string& path) {
  return io::status(path).kind == io::Kind::kFile ? io::read_start(path, 64 << 10) : "";
}

}  // namespace

bool is_netcdf_or_hdf5(const std::string& path) {
  const std::string start = start_if_file(path);
  return hdf5::is_hdf5(start) || netcdf::starts_file(start);
}

std::optional<TextArray> read_text_array(const std::string& path, const std::string& name) {
  const std::string start = start_if_file(path);
  try {
    if (start.empty() && is_zarr({path})) return zarr_texts(path, name);
    if (!hdf5::is_hdf5(start)) return std::nullopt;
    std::string found;
    const hdf5::Object object =
        hdf5::find_array(hdf5::File::open(path, io::FileBytes(path), start), name, found);
    const hdf5::Datatype type = hdf5::read_datatype(object.get(hdf5::Message::kDatatype));
    if (type.type_class != hdf5::Datatype::kText) return std::nullopt;
    const hdf5::Dataset dataset(object, hdf5::Dataset::Items::kAsBytes);
    return TextArray{dataset.shape, texts_of(dataset), hdf5::read_attributes(object),
                     hdf5::dims_of(object, found)};
  } catch (const DataError& error) {
    fail<DataError>("{}:{}: {}", printable(path, 1000), printable(name), error.what());
  }
}

}  // namespace shardsmith
