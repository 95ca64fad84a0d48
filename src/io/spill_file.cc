#include "io/spill_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "io/folder.h"
#include "io/system_error.h"

namespace shardsmith::io {
namespace {

Descriptor nameless_beside(const std::string& output) {
  if (capabilities(output).is_remote) return Descriptor::nameless();
  const std::string folder = parent_of(output);
  const int number = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
  if (number >= 0) return Descriptor(number);
  // NFS and others cannot make a file without a name, so it has one for a moment.
  return Descriptor::nameless(join(folder, "." + name_of(temporary_path())));
}

}  // namespace

SpillFile::SpillFile(const std::string& output)
    : title_("the scratch file of " + output), descriptor_(nameless_beside(output)) {}

ByteRange SpillFile::append(std::string_view bytes) {
  const ByteRange range{size_.fetch_add(std::ssize(bytes)), std::ssize(bytes)};
  descriptor_.write_at(range.offset, bytes, title_);
  return range;
}

void SpillFile::read(int64_t offset, std::span<char> out) const {
  for (int64_t done = 0; done < std::ssize(out);) {
    const ssize_t count = pread(descriptor_.get(), &out[done], out.size() - done, offset + done);
    if (count == 0) fail_system("read", title_, EIO);
    if (count < 0 && errno != EINTR) fail_system("read", title_);
    done += std::max<ssize_t>(count, 0);
  }
}

void SpillFile::release(ByteRange range) const {
  fallocate(descriptor_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, range.offset,
            range.length);
}

}  // namespace shardsmith::io
