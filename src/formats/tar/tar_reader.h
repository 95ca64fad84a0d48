#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/reader.h"

namespace shardsmith {

struct TarMember {
  std::string name;
  int64_t size = 0;
  /// False for a link, a device or a sparse file, whose contents are not simply in the archive.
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
  void pass(int64_t bytes, std::string* into);
  [[noreturn]] void damaged(std::string_view cause) const;

  io::Reader input_;
  int64_t unread_ = 0;
  int64_t padding_ = 0;
  std::string last_name_;
};

}  // namespace shardsmith
