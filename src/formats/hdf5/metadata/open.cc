// What the superblock's extension changes about reading a file.

#include "formats/hdf5/metadata/object.h"

namespace shardsmith::hdf5 {

// III.J. A file may keep its newest structures in one block, as they lay in its writer's cache.
// What lies at their own addresses is then out of date.
FilePtr File::open(std::string path, io::FileBytes bytes, std::string_view start) {
  const std::shared_ptr<File> file(new File(std::move(path), std::move(bytes), start));
  if (file->extension() == kUndefined) return file;
  std::optional<Cursor> place = Object(file, file->extension()).find(Message::kCacheImage);
  if (!place) return file;
  place->version("a cache image", 0, 0);
  const uint64_t address = place->address();
  const uint64_t length = place->length();
  if (address == kUndefined) return file;
  Cursor image = file->block("MDCI", address, length - 4).after(1 + file->widths().length);
  for (uint64_t left = image.number(4); left > 0; --left) {
    const uint64_t parents = image.part(14).after(8).number(2);
    const uint64_t own_address = image.address();
    const uint64_t own_length = image.length();
    image.take(parents * file->widths().address);
    file->cached_[own_address] = image.take(own_length);
  }
  return file;
}

}  // namespace shardsmith::hdf5
