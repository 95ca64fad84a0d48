#include "formats/hdf5/library.h"

#include <pthread.h>

#include <mutex>

#include "base/fail.h"
#include "base/text.h"
#include "io/folder.h"

namespace shardsmith::hdf5 {
namespace {

// What comes before the operating system's words, where a call to it has failed.
constexpr std::string_view kSystem = "error message = '";

// No file lies below this.
constexpr std::string_view kMemoryFolder = "/dev/null/";

std::mutex mutex;
thread_local int depth = 0;
// What the library's default was before the lock was taken.
hbool_t locks_files = true;
hbool_t ignores_disabled_locks = true;

// These let the library use our bytes where it would make copies of its own.
void* share_image(size_t /*size*/, H5FD_file_image_op_t /*reason*/, void* image) { return image; }
void* skip_copy(void* to, const void* /*from*/, size_t /*size*/, H5FD_file_image_op_t /*reason*/,
                void* /*image*/) {
  return to;
}
herr_t keep_image(void* /*bytes*/, H5FD_file_image_op_t /*reason*/, void* /*image*/) { return 0; }

}  // namespace

Lock::Lock() {
  [[maybe_unused]] static const bool started = [] {
    // Arrays may be alive at exit.
    H5dont_atexit();
    const auto unlock = [] { mutex.unlock(); };
    return pthread_atfork([] { mutex.lock(); }, unlock, unlock) == 0;
  }();
  if (depth++ > 0) return;
  mutex.lock();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  // The library opens any file that a link leads it to with its default locking, and refuses a file
  // that is already open with another. So the default must be ours for as long as we call it.
  H5Pget_file_locking(H5P_FILE_ACCESS_DEFAULT, &locks_files, &ignores_disabled_locks);
  H5Pset_file_locking(H5P_FILE_ACCESS_DEFAULT, false, true);
}

Lock::~Lock() {
  if (--depth > 0) return;
  H5Pset_file_locking(H5P_FILE_ACCESS_DEFAULT, locks_files, ignores_disabled_locks);
  mutex.unlock();
}

std::string last_error() {
  std::string cause;
  const auto note = [](unsigned /*level*/, const H5E_error2_t* error, void* found) -> herr_t {
    std::string& innermost = *static_cast<std::string*>(found);
    if (error->desc != nullptr && !std::string_view(error->func_name).starts_with("H5PL") &&
        innermost.find(kSystem) == std::string::npos) {
      innermost = error->desc;
    }
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, note, &cause);
  return cause;
}

void fail_library() {
  const std::string cause = last_error();
  if (const size_t at = cause.find(kSystem); at != std::string::npos) {
    const std::string rest = cause.substr(at + kSystem.size());
    constexpr std::string_view kName = "name = '";
    const size_t name = cause.find(kName);
    const size_t end = cause.rfind("', ", at);
    const std::string file = name < end && end != std::string::npos
                                 ? cause.substr(name + kName.size(), end - name - kName.size())
                                 : "a file";
    fail<StorageError>("libhdf5 failed on {}: {}", printable(file, 1000),
                       printable(rest.substr(0, rest.find('\''))));
  }
  if (ascii_lower(cause).find("version") != std::string::npos) {
    fail<DataError>(
        "it takes libhdf5 to do this, and is damaged or needs a newer one than {}.{}.{} ({}). h5py "
        "writes files that older ones read, unless it is given libver='latest'.",
        H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE, printable(cause));
  }
  fail<DataError>("libhdf5 says: {}", printable(cause));
}

Id::~Id() {
  if (id_ == H5I_INVALID_HID) return;
  const Lock lock;
  H5Idec_ref(id_);
}

Id memory_access() {
  Id access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_fapl_core(access, 16 << 20, false));
  return access;
}

std::string memory_name() {
  static int64_t count = 0;
  return fmt::format("{}{}", kMemoryFolder, ++count);
}

Id open_file(const std::string& path, std::string_view contents) {
  if (!path.empty() && !io::capabilities(path).is_remote) {
    const Id access(H5Pcreate(H5P_FILE_ACCESS));
    checked(H5Pset_file_locking(access, false, true));
    return Id(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
  }
  const Id access = memory_access();
  void* const image = const_cast<char*>(contents.data());
  H5FD_file_image_callbacks_t callbacks{.image_malloc = share_image,
                                        .image_memcpy = skip_copy,
                                        .image_free = keep_image,
                                        .udata_copy = [](void* same) { return same; },
                                        .udata_free = [](void*) { return herr_t{0}; },
                                        .udata = image};
  checked(H5Pset_file_image_callbacks(access, &callbacks));
  checked(H5Pset_file_image(access, image, contents.size()));
  return Id(H5Fopen(memory_name().c_str(), H5F_ACC_RDONLY, access));
}

Id timeless(hid_t kind) {
  Id properties(H5Pcreate(kind));
  checked(H5Pset_obj_track_times(properties, false));
  return properties;
}

}  // namespace shardsmith::hdf5
