// II.A, the superblock.

#include "formats/hdf5/metadata/file.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "formats/hdf5/metadata/checksum.h"

namespace shardsmith::hdf5 {
namespace {

constexpr std::string_view kFileSignature = "\x89HDF\r\n\x1A\n";

uint64_t next_signature_place(uint64_t at) { return std::max<uint64_t>(512, 2 * at); }

}  // namespace

void damaged_metadata() { throw DataError("its HDF5 metadata is damaged"); }

void unknown_version(std::string_view structure, uint64_t version) {
  fail<DataError>("it is damaged, or newer than HDF5 2.0: {} has the version {}", structure,
                  version);
}

bool is_hdf5(std::string_view contents) {
  for (size_t at = 0; at < contents.size(); at = next_signature_place(at)) {
    if (contents.substr(at).starts_with(kFileSignature)) return true;
  }
  return false;
}

File::File(std::string path, io::FileBytes bytes, std::string_view start)
    : path_(std::move(path)), copy_(std::move(bytes), start), size_(copy_.file().size()) {
  uint64_t base = 0;
  while (base < size_ && at_most(base, kFileSignature.size()).rest() != kFileSignature)
    base = next_signature_place(base);
  if (base >= size_) throw DataError("it is not an HDF5 file");
  base_ = base;
  size_ -= base;
  read_superblock();
}

void File::read_superblock() {
  Cursor start = at_most(0, 256).after(kFileSignature.size());
  const uint64_t version = start.version("its superblock", 0, 3);
  const bool is_old = version < 2;
  if (is_old) start.take(4);
  widths_ = {start.byte(), start.byte()};
  for (const uint64_t width : {widths_.address, widths_.length})
    expect(width >= 2 && width <= 32 && std::has_single_bit(width));
  Cursor fields = is_old ? at_most(0, 256).after(version == 0 ? 24 : 28)
                         : summed(0, 12 + (4 * widths_.address)).after(12);
  constexpr uint64_t kOpenForWriting = 0b101;
  if (version == 3 && (start.byte() & kOpenForWriting) != 0) {
    throw DataError(
        "it is open for writing, or its writer did not close it, so it may be incomplete. If no "
        "program is writing it, `h5clear -s` marks it as closed.");
  }
  const uint64_t stated_base = fields.address();
  const uint64_t extension = fields.address();
  if (!is_old) extension_ = extension;
  // The end counts from the start of the file as it was written, before any tool moved it.
  if (fields.address() - stated_base > size_)
    throw DataError("it is cut off, or is one of several files that make up an HDF5 file");
  if (is_old) fields.take(widths_.address + widths_.length);
  root_ = fields.address();
}

bool File::is_local() const { return !path_.empty() && !io::capabilities(path_).is_remote; }

io::ByteRange File::range(uint64_t address, uint64_t length) const {
  if (address > size_ || length > size_ - address)
    throw DataError("it is cut off, or an offset points outside it");
  return {static_cast<int64_t>(base_ + address), static_cast<int64_t>(length)};
}

std::string_view File::cached_at(uint64_t address) const {
  const auto next = cached_.upper_bound(address);
  if (next == cached_.begin()) return "";
  const auto& [start, bytes] = *std::prev(next);
  return bytes.substr(std::min<uint64_t>(address - start, bytes.size()));
}

Cursor File::at(uint64_t address, uint64_t length) const {
  if (const std::string_view cached = cached_at(address); !cached.empty())
    return Cursor(cached, widths_).part(length);
  const io::ByteRange found = range(address, length);
  return Cursor(copy_.view(found.offset, found.length), widths_);
}

Cursor File::at_most(uint64_t address, uint64_t length) const {
  const uint64_t cached = cached_at(address).size();
  return at(address, std::min(length, cached > 0 ? cached : size_ - address));
}

Cursor File::summed(uint64_t address, uint64_t length) const {
  expect(length < size_);
  Cursor all = at(address, length + 4);
  const Cursor contents = all.part(length);
  verify(address, [&] { return lookup3(contents.rest()) == all.number(4); });
  return contents;
}

Cursor File::block(std::string_view signature, uint64_t address, uint64_t length) const {
  Cursor contents = summed(address, length);
  expect(contents.take(4) == signature);
  contents.version(signature, 0, 0);
  return contents;
}

void File::fail_checksum() { throw DataError("its HDF5 metadata is damaged: a checksum is wrong"); }

}  // namespace shardsmith::hdf5
