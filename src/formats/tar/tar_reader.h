#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "formats/tar/sparse_map.h"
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
