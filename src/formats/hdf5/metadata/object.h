#pragma once

#include <optional>
#include <vector>

#include "formats/hdf5/metadata/file.h"

namespace shardsmith::hdf5 {

struct Message {
  enum Type : uint8_t {
    kDataspace = 0x01,
    kLinkInfo = 0x02,
    kDatatype = 0x03,
    kOldFill = 0x04,
    kFill = 0x05,
    kLink = 0x06,
    kExternalFiles = 0x07,
    kLayout = 0x08,
    kFilters = 0x0B,
    kAttribute = 0x0C,
    kSharedMessages = 0x0F,
    kContinuation = 0x10,
    kSymbolTable = 0x11,
    kAttributeInfo = 0x15,
    kCacheImage = 0x18,
    kLast = kCacheImage,
  };
  static constexpr uint64_t kSharedFlag = 0x02;

  Type type;
  /// The body then only says where the message lies.
  bool is_shared;
  Cursor body;
};

/// IV.A.1: a group, a dataset or a named type, as the messages of its header.
class Object {
 public:
  static constexpr size_t kMostMessages = 1 << 20;

  Object(FilePtr file, uint64_t address);
  static Object root_of(const FilePtr& file) { return {file, file->root()}; }

  const FilePtr& file() const { return file_; }
  /// Tells the objects of one file apart.
  uint64_t address() const { return address_; }
  const std::vector<Message>& messages() const { return messages_; }

  bool is_group() const { return has(Message::kSymbolTable) || has(Message::kLinkInfo); }
  bool is_dataset() const { return has(Message::kDatatype) && has(Message::kDataspace); }
  bool has(Message::Type type) const;
  /// The first of its type, from wherever it is shared.
  std::optional<Cursor> find(Message::Type type) const;
  /// Throws if there is none.
  Cursor get(Message::Type type) const;
  Cursor body_of(const Message& message) const;
  /// From the heap of messages that several objects have.
  Cursor from_shared_heap(Message::Type type, Cursor id) const;

 private:
  /// Returns how many it saw.
  size_t add_messages(Cursor block, bool is_old, uint64_t lead_bytes);

  FilePtr file_;
  uint64_t address_;
  std::vector<Message> messages_;
};

}  // namespace shardsmith::hdf5
