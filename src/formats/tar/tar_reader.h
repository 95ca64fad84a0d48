#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/reader.h"

namespace shardsmith {

struct TarMember {
  std::string name;
  /// With its holes, if it is sparse.
  int64_t size = 0;
  /// False for a link or a device, and for a sparse file whose map is damaged or too long.
  bool is_plain_file = true;
};

/// Whether these bytes start with a valid tar header. It takes kTarBlockBytes of them.
bool is_tar(std::string_view head);
constexpr size_t kTarBlockBytes = 512;

/// Where the stored bytes of a sparse tar member belong. Between them are zeros.
class SparseMap {
 public:
  struct Extent {
    int64_t offset;
    int64_t length;
  };
  static constexpr size_t kMostExtents = 1 << 20;

  /// Takes an offset, then a length, and so on. Nothing stands for a number that was malformed.
  void add(std::optional<int64_t> number) {
    if (!number || *number < 0 || *number >> 56 != 0 || extents_.size() > kMostExtents) {
      is_sound_ = false;
    } else if (!offset_) {
      offset_ = number;
    } else {
      if (*number > 0) extents_.push_back({*offset_, *number});
      offset_.reset();
    }
  }

  /// Whether it lays out exactly the `stored` bytes, in order, within a file of this size.
  bool fits(int64_t stored, int64_t size) const {
    int64_t end = 0;
    for (const auto [offset, length] : extents_) {
      if (offset < end) return false;
      end = offset + length;
      stored -= length;
    }
    return is_sound_ && !offset_ && stored == 0 && end <= size;
  }

  bool is_sound() const { return is_sound_; }
  const std::vector<Extent>& extents() const { return extents_; }

 private:
  std::vector<Extent> extents_;
  std::optional<int64_t> offset_;
  bool is_sound_ = true;
};

/// Reads ustar, GNU and pax archives in one pass, joined ones too. Throws DataError for one that is
/// cut off or damaged.
class TarReader {
 public:
  explicit TarReader(io::Reader input) : input_(std::move(input)) {}

  /// Moves on to the next member that is not a folder.
  std::optional<TarMember> next();
  /// The current member's contents.
  std::string read();

  int64_t file_position() const { return input_.file_position(); }

 private:
  struct Overrides;

  void read_old_sparse_map(std::string block, Overrides& overrides);
  void read_leading_sparse_map(SparseMap& map);
  void pass(int64_t bytes, std::string* into);
  [[noreturn]] void damaged(std::string_view cause) const;

  io::Reader input_;
  int64_t unread_ = 0;
  int64_t padding_ = 0;
  std::string last_name_;
  /// If the current member is sparse, its map and its whole size.
  std::optional<SparseMap> sparse_;
  int64_t whole_size_ = 0;
};

}  // namespace shardsmith
