#include "array/nifti_store.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "formats/nifti/gzip.h"
#include "formats/nifti/header.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

constexpr size_t kMostExtensionBytes = 64 << 20;

std::string_view without_gz(std::string_view path) {
  return extension_of(path) == "gz" ? path.substr(0, path.size() - 3) : path;
}

bool has_extension(std::string_view path, std::string_view extension) {
  return extension_of(without_gz(path)) == extension;
}

// The other file of a pair, whose extension is one of these.
std::optional<std::string> partner_of(std::string_view path, const char* lower, const char* upper) {
  const std::string_view name = without_gz(path);
  for (const char* const extension : {lower, upper}) {
    for (const std::string_view ending : {path.substr(name.size()), {}, {".gz"}}) {
      std::string other = fmt::format("{}{}{}", name.substr(0, name.size() - 3), extension, ending);
      if (io::status(other).kind == io::Kind::kFile) return other;
    }
  }
  return std::nullopt;
}

bool starts_nifti(std::string_view stored, bool is_hdr) {
  try {
    const std::string start = nifti::first_bytes(stored, nifti::kLongestHeader);
    return nifti::starts_header(start) || (is_hdr && nifti::starts_analyze_header(start));
  } catch (const DataError&) {
    return false;
  }
}

std::optional<std::string> header_beside(const std::string& path) {
  auto header = has_extension(path, "img") ? partner_of(path, "hdr", "HDR") : std::nullopt;
  return header && starts_nifti(io::read_start(*header, 64 << 10), true) ? header : std::nullopt;
}

// A file of the pair as it is stored. Values may happen to start as gzip does, so there the name
// decides.
struct NiftiFile {
  BufferPtr stored;
  bool is_gzipped;
};

NiftiFile values_file(const ArrayLocation& place) {
  if (has_extension(place.path, "img"))
    return {place.contents, extension_of(place.path) == "gz" && nifti::is_gzip(place.bytes())};
  const auto path =
      has_extension(place.path, "hdr") ? partner_of(place.path, "img", "IMG") : std::nullopt;
  if (!path) throw DataError("it is a NIfTI header, and the .img with its values is not beside it");
  return values_file({*path, io::map_file(*path)});
}

class NiftiStore : public ArrayStore {
 public:
  NiftiStore(nifti::Header header, const NiftiFile& file, BufferPtr plain)
      : header_(std::move(header)),
        stored_bytes_(file.stored->size()),
        is_gzipped_(file.is_gzipped),
        plain_(std::move(plain)) {
    shape = header_.shape;
    dtype = header_.dtype;
    items_ = {plain_->data_as<char>() + header_.offset,
              strides_of({shape.rbegin(), shape.rend()}, dtype.bytes)};
    std::ranges::reverse(items_.strides);
  }

  void read(const Selection& selection, char* out, int threads) const override {
    if (!is_gzipped_) read_selection_ahead(items_, dtype.bytes, selection);
    copy_selection(items_, dtype.bytes, selection, out, threads);
  }
  void describe(ArrayInfo& info) const override {
    info.format = header_.version == 1 ? "nifti1" : "nifti2";
    info.compression = is_gzipped_ ? "gzip" : "";
    info.stored_bytes = stored_bytes_;
  }
  Attributes attributes() const override { return header_.attributes; }
  Dims dims() const override {
    Dims names = {"x", "y", "z", "t", "u", "v", "w"};
    names.resize(shape.size());
    return names;
  }
  const Strided* in_memory() const override { return &items_; }

 private:
  nifti::Header header_;
  int64_t stored_bytes_;
  bool is_gzipped_;
  BufferPtr plain_;
  Strided items_;
};

}  // namespace

bool is_nifti_values(const std::string& path) { return header_beside(path).has_value(); }

bool is_nifti(const ArrayLocation& place) {
  return place.contents && (starts_nifti(place.bytes(), has_extension(place.path, "hdr")) ||
                            is_nifti_values(place.path));
}

ArrayStorePtr nifti_store(const ArrayLocation& place) {
  const std::optional<std::string> beside = header_beside(place.path);
  const BufferPtr head = beside ? io::map_file(*beside) : place.contents;
  const std::string_view stored(*head);
  nifti::Header header = nifti::parse_header(nifti::first_bytes(stored, nifti::kLongestHeader));
  const size_t end = header.is_pair ? kMostExtensionBytes + 1 : header.offset;
  const std::string start = nifti::first_bytes(stored, std::min(end, kMostExtensionBytes + 1));
  if (start.size() > kMostExtensionBytes)
    throw DataError("its NIfTI header and extensions pass the limit of 64 MiB");
  nifti::add_extensions(header, std::string_view(start).substr(header.bytes));

  const NiftiFile file =
      header.is_pair ? values_file(place) : NiftiFile{head, nifti::is_gzip(stored)};
  const int64_t size = header.offset + volume(header.shape, header.dtype.bytes);
  BufferPtr plain = file.is_gzipped ? nifti::expanded(file.stored, size) : file.stored;
  if (plain->size() < size) {
    fail<DataError>("it is cut off: it has {} of the {} bytes that its header promises",
                    plain->size(), size);
  }
  return std::make_unique<NiftiStore>(std::move(header), file, std::move(plain));
}

}  // namespace shardsmith
