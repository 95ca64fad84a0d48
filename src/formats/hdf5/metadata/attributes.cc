#include "formats/hdf5/metadata/attributes.h"

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "formats/hdf5/metadata/btree.h"
#include "formats/hdf5/metadata/checksum.h"
#include "formats/hdf5/metadata/heaps.h"
#include "shardsmith/error.h"

namespace shardsmith::hdf5 {
namespace {

// Adds it unless another name is sought.
void add_attribute(const Object& object, const Message& found, const std::string_view* sought,
                   std::vector<Attribute>& attributes) {
  Cursor message = object.body_of(found);
  const uint64_t version = message.version("an attribute", 1, 3);
  const uint64_t flags = message.byte() * (version > 1 ? 1 : 0);
  Cursor sizes = message.part(version < 3 ? 6 : 7);
  const auto next = [&] {
    const uint64_t bytes = sizes.number(2);
    return message.part(version == 1 ? padded_to_8(bytes) : bytes);
  };
  const std::string_view name = next().text();
  if (sought != nullptr && name != *sought) return;
  Datatype type = read_datatype(object.body_of({Message::kDatatype, (flags & 1) != 0, next()}));
  Dataspace space = read_dataspace(object.body_of({Message::kDataspace, (flags & 2) != 0, next()}));
  const Cursor values = message.part(space.is_null ? 0 : volume(space.shape, type.item.bytes()));
  attributes.push_back({object.file().get(), name, std::move(type), std::move(space), values});
}

std::vector<Attribute> read_attribute_messages(const Object& object,
                                               const std::string_view* sought) {
  std::vector<Attribute> attributes;
  for (const Message& message : object.messages()) {
    if (message.type == Message::kAttribute) add_attribute(object, message, sought, attributes);
  }
  std::optional<Cursor> info = object.find(Message::kAttributeInfo);
  if (!info) return attributes;
  info->version("a list of attributes", 0, 0);
  if (info->byte() & 1) info->take(2);
  const uint64_t heap_address = info->address();
  if (heap_address == kUndefined) return attributes;
  FractalHeap heap = FractalHeap::unfiltered(*object.file(), heap_address);
  // A record is an id in a heap, the message's flags, its order of creation, and its name's hash.
  NewTree::Compare by_hash;
  if (sought != nullptr)
    by_hash = [hash = lookup3(*sought)](Cursor at) { return at.after(13).number(4) <=> hash; };
  const auto add = [&](Cursor record) {
    const Cursor id = record.part(8);
    const Cursor body = (record.byte() & Message::kSharedFlag) != 0
                            ? object.from_shared_heap(Message::kAttribute, id)
                            : heap.object(id);
    add_attribute(object, {Message::kAttribute, false, body}, sought, attributes);
  };
  NewTree(*object.file(), NewTree::kAttributeNames, info->address()).search(by_hash, add);
  return attributes;
}

std::string_view unpadded(std::string_view text, Datatype::StringPadding padding) {
  if (padding == Datatype::kNulTerminated) return text.substr(0, text.find('\0'));
  if (padding == Datatype::kSpacePadded) text = text.substr(0, text.find_last_not_of(' ') + 1);
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

uint64_t bits_at(uint64_t word, uint64_t at, uint64_t count) {
  return word << (64 - at - count) >> (64 - count);
}

double widened_float(uint64_t word, const BitFields& bits) {
  const uint64_t exponent = bits_at(word, bits.exponent_at, bits.exponent_bits);
  const uint64_t mantissa = bits_at(word, bits.mantissa_at, bits.mantissa_bits);
  const double sign = bits_at(word, bits.sign_at, 1) != 0 ? -1 : 1;
  if (exponent == bits_at(UINT64_MAX, 0, bits.exponent_bits))
    return mantissa == 0 ? sign * INFINITY : NAN;
  const double fraction = std::ldexp(mantissa, -static_cast<int>(bits.mantissa_bits));
  return sign * (fraction + (exponent > 0 ? 1 : 0)) *
         std::exp2(std::max(static_cast<double>(exponent), 1.0) - static_cast<double>(bits.bias));
}

// To the 64 bits of an integer or a double.
uint64_t widened(std::string stored, const Datatype& type) {
  if (type.item.type.big_endian) std::ranges::reverse(stored);
  const uint64_t word = Cursor(stored).number(stored.size());
  const BitFields& bits = type.bits;
  if (type.item.type.kind == 'f') return std::bit_cast<uint64_t>(widened_float(word, bits));
  const uint64_t sign = type.item.type.kind == 'i' ? uint64_t{1} << (bits.precision - 1) : 0;
  return (bits_at(word, bits.offset, bits.precision) ^ sign) - sign;
}

}  // namespace

std::optional<Texts> Attribute::texts() const {
  const bool is_fixed = type.type_class == Datatype::kString;
  if (!is_fixed && type.type_class != Datatype::kText) return std::nullopt;
  // That is how NetCDF and PyTables write an empty string.
  if (space.is_null) return Texts{{}, {""}};
  Texts found{space.shape};
  GlobalHeap heap(*file);
  int64_t total = 0;
  for (Cursor rest = values; rest.size() > 0;) {
    const std::string_view text = is_fixed ? rest.take(type.item.bytes()) : heap.value(rest, 1);
    total += std::ssize(text);
    if (total > kMostBytes) return std::nullopt;
    found.texts.emplace_back(unpadded(text, is_fixed ? type.padding : Datatype::kNulTerminated));
  }
  expect(std::ssize(found.texts) == volume(space.shape));
  return found;
}

std::optional<TypedValues> Attribute::typed() const {
  if (!type.problem.empty() || space.is_null || values.size() > kMostBytes) return std::nullopt;
  TypedValues found{type.item.type, space.shape};
  found.shape.insert(found.shape.end(), type.item.shape.begin(), type.item.shape.end());
  if (type.is_exact) {
    try {
      found.dtype = type.dtype();
    } catch (const DataError&) {
      return std::nullopt;
    }
    found.bytes = values.rest();
    return found;
  }
  const bool is_plain_float = type.bits.implies_leading_one && !type.bits.has_vax_order;
  const int64_t bytes = found.dtype.bytes;
  if (bytes > 8 || (type.type_class != Datatype::kInteger && !is_plain_float)) return std::nullopt;
  const auto wide = static_cast<int64_t>(is_plain_float ? 8 : std::bit_ceil<uint64_t>(bytes));
  found.dtype = {found.dtype.kind, wide};
  for (Cursor rest = values; rest.size() > 0;) {
    const uint64_t word = widened(std::string(rest.take(bytes)), type);
    found.bytes += bytes_of(std::span(&word, 1)).substr(0, wide);
  }
  return found;
}

std::vector<uint64_t> Attribute::first_references() const {
  std::vector<uint64_t> addresses;
  if (type.type_class != Datatype::kList || type.element_class != Datatype::kReference)
    return addresses;
  GlobalHeap heap(*file);
  for (Cursor rest = values; rest.size() > 0;) {
    Cursor list(heap.value(rest, file->widths().address), file->widths());
    addresses.push_back(list.size() > 0 ? list.address() : kUndefined);
  }
  return addresses;
}

std::vector<Attribute> attributes_of(const Object& object) {
  return read_attribute_messages(object, nullptr);
}

std::optional<Attribute> find_attribute(const Object& object, std::string_view name) {
  std::vector<Attribute> found = read_attribute_messages(object, &name);
  return found.empty() ? std::nullopt : std::optional(std::move(found[0]));
}

}  // namespace shardsmith::hdf5
