#include "formats/hdf5/metadata/heaps.h"

#include <algorithm>

#include "formats/hdf5/metadata/btree.h"
#include "formats/hdf5/metadata/checksum.h"
#include "formats/hdf5/metadata/pipeline.h"
#include "shardsmith/error.h"

namespace shardsmith::hdf5 {

std::string_view GlobalHeap::value(Cursor& reference, uint64_t item_bytes) {
  const uint64_t count = reference.number(4);
  const uint64_t address = reference.address();
  const uint64_t number = reference.number(4);
  return count == 0 || address == 0 ? "" : Cursor(object(address, number)).take(count * item_bytes);
}

std::string_view GlobalHeap::object(uint64_t address, uint64_t number) {
  const auto [collection, is_new] = collections_.try_emplace(address);
  if (is_new) {
    const uint64_t lead_bytes = padded_to_8(8 + file_.widths().length);
    Cursor lead = file_.at(address, lead_bytes);
    expect(lead.take(4) == "GCOL");
    lead.version("a global heap", 1, 1);
    Cursor objects = file_.at(address, lead.after(3).length()).after(lead_bytes);
    limit_.spend(objects.size());
    while (objects.size() >= lead_bytes) {
      lead = objects.part(lead_bytes);
      const uint64_t found = lead.number(2);
      // That is the free space, which comes last.
      if (found == 0) break;
      const uint64_t bytes = lead.after(6).length();
      collection->second[found] = objects.take(bytes);
      objects.take(std::min(objects.size(), padded_to_8(bytes) - bytes));
    }
  }
  const auto found = collection->second.find(number);
  expect(found != collection->second.end());
  return found->second;
}

FractalHeap::FractalHeap(const File& file, uint64_t address) : file_(file) {
  const Widths& widths = file.widths();
  const uint64_t pipeline_bytes = file.at(address, 9).after(7).number(2);
  Cursor header = file.block("FRHP", address,
                             22 + (12 * widths.length) + (3 * widths.address) +
                                 (pipeline_bytes > 0 ? widths.length + 4 + pipeline_bytes : 0));
  id_bytes_ = header.number(2);
  header.take(2);
  sums_blocks_ = (header.byte() & 2) != 0;
  const uint64_t largest_managed = header.number(4);
  header.length();
  huge_tree_ = header.address();
  header.take((9 * widths.length) + widths.address);
  table_width_ = header.number(2);
  smallest_block_ = header.length();
  largest_direct_block_ = header.length();
  offset_bytes_ = (header.number(2) + 7) / 8;
  header.take(2);
  root_ = {header.address(), smallest_block_};
  root_rows_ = header.number(2);
  expect(std::has_single_bit(table_width_) && std::has_single_bit(smallest_block_) &&
         std::has_single_bit(largest_direct_block_) && smallest_block_ <= largest_direct_block_ &&
         largest_direct_block_ <= 16 << 20 && offset_bytes_ <= 8);
  length_bytes_ = std::min(width_for(largest_direct_block_ - 1), width_for(largest_managed));
  if (pipeline_bytes == 0) return;
  root_.stored_bytes = header.length();
  root_.skipped_filters = header.number(4);
  filters_ = read_pipeline(header);
}

FractalHeap FractalHeap::unfiltered(const File& file, uint64_t address) {
  FractalHeap heap(file, address);
  expect(heap.filters_.empty());
  return heap;
}

Cursor FractalHeap::object(Cursor id) {
  enum Kind : uint8_t { kManaged, kHuge, kTiny };
  const uint64_t first = id.byte();
  if (first >> 4 == kHuge) return huge_object(id);
  // Links, attributes and shared messages have ids too short for the long form of a tiny one.
  if (first >> 4 == kTiny) return id.part((first & 0xF) + 1);
  expect(first >> 4 == kManaged);
  const uint64_t offset = id.number(offset_bytes_);
  return managed_object(offset, id.number(length_bytes_));
}

Cursor FractalHeap::huge_object(Cursor id) const {
  if (!filters_.empty()) throw DataError("it has a compressed group with a link over 4 kB long");
  const uint64_t place_bytes = file_.widths().address + file_.widths().length;
  std::optional<Cursor> place;
  if (place_bytes < id_bytes_) {
    place = id;
  } else {
    const uint64_t number = id.number(std::min<uint64_t>(id_bytes_ - 1, 8));
    NewTree(file_, NewTree::kHugeObjects, huge_tree_)
        .search([&](Cursor record) { return record.after(place_bytes).length() <=> number; },
                [&](Cursor record) { place = record; });
  }
  if (!place) damaged_metadata();
  const uint64_t address = place->address();
  return file_.at(address, place->length());
}

Cursor FractalHeap::managed_object(uint64_t offset, uint64_t length) {
  Block block = root_;
  for (uint64_t rows = root_rows_; rows > 0;) {
    block = child_of(block.address, rows, offset);
    if (block.bytes <= largest_direct_block_) break;
    rows = std::bit_width(block.bytes / (table_width_ * smallest_block_));
    expect(rows > 0);
  }
  return direct_block(block).after(offset).part(length);
}

FractalHeap::Block FractalHeap::child_of(uint64_t address, uint64_t rows, uint64_t& offset) const {
  const Widths& widths = file_.widths();
  const uint64_t row = std::bit_width(offset / (table_width_ * smallest_block_));
  expect(row < rows);
  const uint64_t bytes = smallest_block_ << (std::max<uint64_t>(row, 1) - 1);
  const uint64_t entry = (row * table_width_) + (offset / bytes % table_width_);
  offset %= bytes;
  // The entries of direct blocks come first, and are longer if there are filters.
  const uint64_t direct =
      (std::bit_width(largest_direct_block_ / smallest_block_) + 1) * table_width_;
  const auto start_of = [&](uint64_t i) {
    return (i * widths.address) +
           (filters_.empty() ? 0 : std::min(i, direct) * (widths.length + 4));
  };
  Cursor child = file_.block("FHIB", address, lead_bytes() + start_of(rows * table_width_))
                     .after(lead_bytes() - 5 + start_of(entry));
  Block block{child.address(), bytes};
  if (!filters_.empty() && entry < direct) {
    block.stored_bytes = child.length();
    block.skipped_filters = child.number(4);
  }
  return block;
}

Cursor FractalHeap::direct_block(const Block& block) {
  Cursor contents = file_.at(block.address, filters_.empty() ? block.bytes : block.stored_bytes);
  if (!filters_.empty()) {
    std::string& decoded = decoded_[block.address];
    if (decoded.empty()) {
      std::array<ScratchBuffer, 2> rooms;
      decoded = undo_all({contents.rest(), block.skipped_filters}, filters_,
                         static_cast<int64_t>(block.bytes), *Scratch::borrow(), rooms);
    }
    contents = Cursor(decoded, file_.widths());
  }
  expect(contents.rest().starts_with("FHDB"));
  if (!sums_blocks_) return contents;
  // The checksum lies within what it covers, where it counts as zeros.
  file_.verify(block.address, [&] {
    const uint64_t stated = contents.after(lead_bytes()).number(4);
    return lookup3(std::string(contents.rest()).replace(lead_bytes(), 4, 4, '\0')) == stated;
  });
  return contents;
}

}  // namespace shardsmith::hdf5
