#include "formats/hdf5/metadata/object.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "formats/hdf5/metadata/heaps.h"

namespace shardsmith::hdf5 {
namespace {

// For a message that cannot be shared again, where following it could loop.
Cursor own_message(const Object& object, Message::Type type) {
  const auto found = std::ranges::find(object.messages(), type, &Message::type);
  expect(found != object.messages().end() && !found->is_shared);
  return found->body;
}

}  // namespace

Object::Object(FilePtr file, uint64_t address) : file_(std::move(file)), address_(address) {
  const Cursor start = file_->at_most(address, 40);
  const bool is_old = !start.rest().starts_with("OHDR");
  Cursor lead = start.after(is_old ? 0 : 4);
  expect(lead.byte() == (is_old ? 1 : 2));
  const uint64_t flags = is_old ? 0 : lead.byte();
  constexpr uint64_t kHasOrder = 0x04;
  constexpr uint64_t kHasThresholds = 0x10;
  constexpr uint64_t kHasTimes = 0x20;
  lead.take(is_old ? 7 : (flags & kHasTimes ? 16 : 0) + (flags & kHasThresholds ? 4 : 0));
  const uint64_t bytes = lead.number(is_old ? 4 : 1 << (flags & 3));
  const uint64_t lead_bytes = is_old ? 16 : start.size() - lead.size();
  const uint64_t message_lead = is_old ? 8 : flags & kHasOrder ? 6 : 4;

  WalkLimit limit(*file_);
  limit.spend(bytes);
  messages_.reserve(16);
  size_t count = add_messages(is_old ? file_->at(address + lead_bytes, bytes)
                                     : file_->summed(address, lead_bytes + bytes).after(lead_bytes),
                              is_old, message_lead);
  for (size_t i = 0; i < messages_.size(); ++i) {
    if (count > kMostMessages)
      fail<DataError>("it is damaged, or an object has more than {} messages", kMostMessages);
    if (messages_[i].type != Message::kContinuation) continue;
    Cursor place = messages_[i].body;
    const uint64_t at = place.address();
    const uint64_t length = place.length();
    limit.spend(length);
    Cursor block = is_old ? file_->at(at, length) : file_->summed(at, length - 4);
    expect(is_old || block.take(4) == "OCHK");
    count += add_messages(block, is_old, message_lead);
  }
}

size_t Object::add_messages(Cursor block, bool is_old, uint64_t lead_bytes) {
  constexpr uint64_t kMustBeKnown = 0x80;
  size_t count = 0;
  for (; block.size() >= lead_bytes && count <= kMostMessages; ++count) {
    Cursor lead = block.part(lead_bytes);
    const uint64_t type = lead.number(is_old ? 2 : 1);
    const Cursor body = block.part(lead.number(2));
    const uint64_t flags = lead.byte();
    if (type > Message::kLast && (flags & kMustBeKnown) != 0)
      fail<DataError>("it is damaged, or newer than HDF5 2.0: it has a message of type {}", type);
    if (type == 0 || type > Message::kLast) continue;
    messages_.push_back(
        {static_cast<Message::Type>(type), (flags & Message::kSharedFlag) != 0, body});
  }
  return count;
}

bool Object::has(Message::Type type) const {
  return std::ranges::find(messages_, type, &Message::type) != messages_.end();
}

std::optional<Cursor> Object::find(Message::Type type) const {
  const auto found = std::ranges::find(messages_, type, &Message::type);
  return found == messages_.end() ? std::nullopt : std::optional(body_of(*found));
}

Cursor Object::get(Message::Type type) const {
  const std::optional<Cursor> found = find(type);
  if (!found) damaged_metadata();
  return *found;
}

Cursor Object::body_of(const Message& message) const {
  Cursor body = message.body;
  if (!message.is_shared) return body;
  constexpr uint64_t kInHeap = 1;
  const uint64_t version = body.version("a shared message", 1, 3);
  if (body.byte() == kInHeap && version > 1) return from_shared_heap(message.type, body);
  if (version == 1) body.take(6 + file_->widths().length);
  return own_message(Object(file_, body.address()), message.type);
}

// III.I. Each index has a bit for each type that it holds, and ends with its heap's address.
Cursor Object::from_shared_heap(Message::Type type, Cursor id) const {
  Cursor place = own_message(Object(file_, file_->extension()), Message::kSharedMessages);
  place.version("the table of shared messages", 0, 0);
  const uint64_t address = place.address();
  const uint64_t address_bytes = file_->widths().address;
  const uint64_t index_bytes = 14 + (2 * address_bytes);
  Cursor table = file_->summed(address, 4 + (place.byte() * index_bytes));
  expect(table.take(4) == "SMTB");
  const Message::Type bit = type == Message::kOldFill ? Message::kFill : type;
  while (true) {
    const Cursor index = table.part(index_bytes);
    if ((index.after(2).number(2) >> bit & 1) == 0) continue;
    const uint64_t heap = index.after(index_bytes - address_bytes).address();
    return FractalHeap::unfiltered(*file_, heap).object(id.part(8));
  }
}

}  // namespace shardsmith::hdf5
