#pragma once

// Calling libhdf5, which runs one call at a time.

#include <hdf5.h>

#include <string>
#include <string_view>
#include <utility>

namespace shardsmith::hdf5 {

/// Held for every call. It may be taken again by its thread, and fork waits for it.
class Lock {
 public:
  Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock();
};

/// The innermost cause of this thread's last failure.
std::string last_error();

/// Throws that: as StorageError if the system failed, and otherwise as DataError.
[[noreturn]] void fail_library();

template <typename Result>
Result checked(Result result) {
  if (result < 0) fail_library();
  return result;
}

/// Owns any kind of identifier.
class Id {
 public:
  Id() = default;
  /// Throws for a failure.
  explicit Id(hid_t id) : id_(checked(id)) {}
  Id(Id&& other) noexcept : id_(other.release()) {}
  Id& operator=(Id other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Id();

  operator hid_t() const { return id_; }
  hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// The result of a call that takes a buffer and its size, and returns the length of its text.
template <typename Get>
std::string text_from(const Get& get) {
  std::string text(checked(get(nullptr, 0)), '\0');
  checked(get(text.data(), text.size() + 1));
  return text;
}

/// Opens the local file at `path` or, if that is empty or a URL, the one in `contents`, which must
/// outlive it.
Id open_file(const std::string& path, std::string_view contents);

/// For a file that lives in memory, under a name that no other has.
Id memory_access();
std::string memory_name();

/// Properties for creating objects that record no times, so that the same data gives the same
/// bytes.
Id timeless(hid_t kind);

}  // namespace shardsmith::hdf5
