#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "formats/hdf5/metadata/cursor.h"
#include "io/sparse_copy.h"

namespace shardsmith::hdf5 {

/// A fuzzer cannot make checksums fit, and is not there to find libhdf5's faults.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool kIsFuzzing = true;
#else
constexpr bool kIsFuzzing = false;
#endif

/// The signature lies at the start, or after a user block of 512 bytes times a power of two.
bool is_hdf5(std::string_view contents);

/// An open file. Addresses count from its superblock. Views last as long as it does. Thread-safe.
class File {
 public:
  /// `path` is empty for a file in memory. `start` is as for SparseCopy.
  static std::shared_ptr<const File> open(std::string path, io::FileBytes bytes,
                                          std::string_view start = "");

  const std::string& path() const { return path_; }
  /// Only such a file may refer to others.
  bool is_local() const;
  const io::FileBytes& bytes() const { return copy_.file(); }
  const Widths& widths() const { return widths_; }
  uint64_t size() const { return size_; }
  uint64_t root() const { return root_; }
  /// The object header that continues the superblock, or kUndefined.
  uint64_t extension() const { return extension_; }

  /// Where these bytes lie in bytes().
  io::ByteRange range(uint64_t address, uint64_t length) const;
  Cursor at(uint64_t address, uint64_t length) const;
  /// For a structure whose start says how long it is: that many bytes, or else the file's last.
  Cursor at_most(uint64_t address, uint64_t length) const;
  /// Bytes that are followed by their checksum.
  Cursor summed(uint64_t address, uint64_t length) const;
  /// The same for a structure that starts with a signature and version 0. It starts after those.
  Cursor block(std::string_view signature, uint64_t address, uint64_t length) const;

  /// Throws unless is_sound(), which is seldom called twice for an address.
  template <typename IsSound>
  void verify(uint64_t address, const IsSound& is_sound) const {
    auto& last = verified_[(address * 0x9E3779B97F4A7C15) >> 54];
    if (kIsFuzzing || last.load(std::memory_order_relaxed) == address + 1) return;
    if (!is_sound()) fail_checksum();
    last.store(address + 1, std::memory_order_relaxed);
  }

 private:
  File(std::string path, io::FileBytes bytes, std::string_view start);
  [[noreturn]] static void fail_checksum();
  void read_superblock();
  /// From this address to the end of its structure, if the cache image has that.
  std::string_view cached_at(uint64_t address) const;

  std::string path_;
  io::SparseCopy copy_;
  Widths widths_;
  uint64_t base_ = 0;
  uint64_t size_;
  uint64_t root_ = kUndefined;
  uint64_t extension_ = kUndefined;
  std::map<uint64_t, std::string_view> cached_;
  mutable std::array<std::atomic<uint64_t>, 1024> verified_{};
};

using FilePtr = std::shared_ptr<const File>;

/// Ends a walk over structures that loop, or that are shared so as to seem vast. Those of a sound
/// file do not overlap, so they add up to no more than it.
class WalkLimit {
 public:
  explicit WalkLimit(const File& file) : left_(file.size()) {}

  void spend(uint64_t bytes) {
    expect(bytes <= left_);
    left_ -= bytes;
  }

 private:
  uint64_t left_;
};

}  // namespace shardsmith::hdf5
