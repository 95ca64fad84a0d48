#include "formats/hdf5/metadata/array_index.h"

#include <algorithm>

namespace shardsmith::hdf5 {
namespace {

// So many entries of any size cannot overflow an offset.
constexpr uint64_t kMostEntryBits = 48;

uint64_t power_of_two(uint64_t bits) {
  expect(bits <= kMostEntryBits);
  return uint64_t{1} << bits;
}

// Every block starts with a signature, a version, its kind of entry and its header's address.
uint64_t block_lead(const File& file) { return 6 + file.widths().address; }

Cursor array_block(const File& file, std::string_view signature, uint64_t address, uint64_t bytes) {
  return file.block(signature, address, block_lead(file) + bytes).after(block_lead(file) - 5);
}

bool is_page_written(Cursor bitmap, uint64_t page) {
  return (bitmap.after(page / 8).byte() & (0x80 >> (page % 8))) != 0;
}

EntryRun unwritten(uint64_t count) { return {count, Cursor("")}; }

// The data blocks of an extensible array before a group.
uint64_t blocks_before(uint64_t group) {
  return (power_of_two(group / 2) * (group % 2 == 0 ? 2 : 3)) - 2;
}

}  // namespace

FixedArray::FixedArray(const File& file, uint64_t address) : file_(file) {
  Cursor header = file.block("FAHD", address, 8 + file.widths().length + file.widths().address);
  header.byte();
  entry_bytes_ = header.byte();
  page_entries_ = power_of_two(header.byte());
  size_ = header.length();
  data_block_ = header.address();
  expect(entry_bytes_ > 0 && size_ <= power_of_two(kMostEntryBits));
}

EntryRun FixedArray::run_at(uint64_t first) const {
  if (data_block_ == kUndefined) return unwritten(size_ - first);
  if (size_ <= page_entries_) {
    return {
        size_ - first,
        array_block(file_, "FADB", data_block_, size_ * entry_bytes_).after(first * entry_bytes_)};
  }
  const uint64_t pages = ((size_ - 1) / page_entries_) + 1;
  const Cursor bitmap = array_block(file_, "FADB", data_block_, (pages + 7) / 8);
  const uint64_t page = first / page_entries_;
  const uint64_t entries = std::min(page_entries_, size_ - (page * page_entries_));
  first %= page_entries_;
  if (!is_page_written(bitmap, page)) return unwritten(entries - first);
  const uint64_t address = data_block_ + block_lead(file_) + bitmap.size() + 4 +
                           (page * ((page_entries_ * entry_bytes_) + 4));
  return {entries - first,
          file_.summed(address, entries * entry_bytes_).after(first * entry_bytes_)};
}

ExtensibleArray::ExtensibleArray(const File& file, uint64_t address) : file_(file) {
  const Widths& widths = file.widths();
  Cursor header = file.block("EAHD", address, 12 + (6 * widths.length) + widths.address);
  header.byte();
  entry_bytes_ = header.byte();
  const uint64_t bits = header.byte();
  offset_bytes_ = (bits + 7) / 8;
  inline_entries_ = header.byte();
  smallest_block_ = header.byte();
  const uint64_t least_pointers = header.byte();
  page_entries_ = power_of_two(header.byte());
  header.take(4 * widths.length);
  size_ = header.length();
  index_block_ = header.after(widths.length).address();
  expect(entry_bytes_ > 0 && std::has_single_bit(smallest_block_) &&
         std::has_single_bit(least_pointers) && smallest_block_ <= power_of_two(bits) &&
         size_ <= power_of_two(bits));
  groups_ = 1 + bits - std::countr_zero(smallest_block_);
  direct_groups_ = uint64_t{2} * std::countr_zero(least_pointers);
  expect(direct_groups_ <= groups_);
}

EntryRun ExtensibleArray::run_at(uint64_t first) const {
  if (index_block_ == kUndefined) return unwritten(size_ - first);
  const uint64_t pointers = blocks_before(direct_groups_) + groups_ - direct_groups_;
  const uint64_t inline_bytes = inline_entries_ * entry_bytes_;
  Cursor index =
      array_block(file_, "EAIB", index_block_, inline_bytes + (pointers * file_.widths().address));
  const Cursor entries = index.part(inline_bytes);
  if (first < inline_entries_)
    return {inline_entries_ - first, entries.after(first * entry_bytes_)};
  first -= inline_entries_;
  const uint64_t group = std::bit_width((first / smallest_block_) + 1) - 1;
  return run_in_group(group, first - ((power_of_two(group) - 1) * smallest_block_), index);
}

EntryRun ExtensibleArray::run_in_group(uint64_t group, uint64_t first, Cursor addresses) const {
  const uint64_t address_bytes = file_.widths().address;
  const uint64_t blocks = power_of_two(group / 2);
  const uint64_t entries = power_of_two((group + 1) / 2) * smallest_block_;
  const uint64_t pages = entries > page_entries_ ? entries / page_entries_ : 0;
  addresses.take(blocks_before(std::min(group, direct_groups_)) * address_bytes);
  Cursor bitmap("");
  if (group >= direct_groups_) {
    const uint64_t address = addresses.after((group - direct_groups_) * address_bytes).address();
    if (address == kUndefined) return unwritten((blocks * entries) - first);
    const uint64_t bitmap_bytes = blocks * ((pages + 7) / 8);
    addresses = array_block(file_, "EASB", address,
                            offset_bytes_ + bitmap_bytes + (blocks * address_bytes));
    addresses.take(offset_bytes_);
    bitmap = addresses.part(bitmap_bytes);
  }
  const uint64_t block = addresses.after(first / entries * address_bytes).address();
  const uint64_t within = first % entries;
  if (block == kUndefined) return unwritten(entries - within);
  if (pages == 0) {
    return {entries - within,
            array_block(file_, "EADB", block, offset_bytes_ + (entries * entry_bytes_))
                .after(offset_bytes_ + (within * entry_bytes_))};
  }
  const uint64_t left = page_entries_ - (within % page_entries_);
  if (!is_page_written(bitmap, first / page_entries_)) return unwritten(left);
  const uint64_t page_bytes = page_entries_ * entry_bytes_;
  const uint64_t page =
      block + block_lead(file_) + offset_bytes_ + 4 + (within / page_entries_ * (page_bytes + 4));
  return {left, file_.summed(page, page_bytes).after(page_bytes - (left * entry_bytes_))};
}

}  // namespace shardsmith::hdf5
