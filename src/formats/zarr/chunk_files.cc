#include "formats/zarr/chunk_files.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/thread_pool.h"
#include "io/folder_walk.h"
#include "io/read_ahead.h"

namespace shardsmith::zarr {

struct ChunkFiles::Holder {
  Holder(io::FileBytes bytes, io::ByteRange part) : file(std::move(bytes)), range(part) {}

  // Undoes what was done to the shard as a whole, and reads its index.
  void open_shard(const Sharding& sharding) {
    const auto scratch = Scratch::borrow();
    std::array<ScratchBuffer, 2> rooms;
    if (!sharding.steps.all.empty()) {
      const BufferPtr stored = file.read(range.offset, range.length);
      file = io::FileBytes(arrow::Buffer::FromString(
          std::string(sharding.steps.undo(std::string_view(*stored), *scratch, rooms))));
      range = {0, file.size()};
      decoded_bytes = file.size();
    }
    const int64_t length = sharding.index_steps.coded_bytes;
    if (range.length < length) throw DataError("it is too short to hold its index");
    const BufferPtr stored =
        file.read(range.offset + (sharding.has_index_at_start ? 0 : range.length - length), length);
    const std::string_view coded(*stored);
    if (file.mapped()) io::read_ahead(1, [&](io::MappedReads& reads) { reads.add(coded); });
    const std::string_view plain = sharding.index_steps.undo(coded, *scratch, rooms);
    if (std::ssize(plain) != 16 * sharding.parts) throw DataError("its index has the wrong size");
    index.resize(2 * sharding.parts);
    std::memcpy(index.data(), plain.data(), plain.size());
  }

  io::FileBytes file;
  io::ByteRange range;
  std::vector<uint64_t> index;
  /// The size of `file`, if that is a shard which had to be decoded.
  int64_t decoded_bytes = 0;
};

ChunkFiles::ChunkFiles(const Node& node, const Metadata& array)
    : node_(node),
      array_(array),
      can_(io::capabilities(node.folder)),
      holders_(std::max<size_t>(array.shardings.size(), 1)) {
  for (const Shape& cell : array.cells) {
    spans_.push_back(grid_of(cell, array.chunks()));
    grids_.push_back(grid_of(array.shape, cell));
  }
}

int64_t ChunkFiles::number_at(size_t level, const Shape& position) const {
  int64_t number = 0;
  for (size_t i = 0; i < position.size(); ++i)
    number = (number * grids_[level][i]) + (position[i] / spans_[level][i]);
  return number;
}

std::string ChunkFiles::key_of(const Shape& position) const {
  return array_.key_of(position_of(number_at(0, position), grids_[0]));
}

std::optional<io::ByteRange> ChunkFiles::part_of(const Holder& shard, size_t level,
                                                 const Shape& position) const {
  int64_t number = 0;
  for (const size_t axis : array_.shardings[level].order) {
    const int64_t outer = spans_[level][axis];
    const int64_t inner = spans_[level + 1][axis];
    number = (number * (outer / inner)) + (position[axis] % outer / inner);
  }
  const uint64_t offset = shard.index[2 * number];
  const uint64_t length = shard.index[(2 * number) + 1];
  if (offset == UINT64_MAX && length == UINT64_MAX) return std::nullopt;
  const auto size = static_cast<uint64_t>(shard.range.length);
  if (length > size || offset > size - length) throw DataError("its index points outside it");
  return io::ByteRange{shard.range.offset + static_cast<int64_t>(offset),
                       static_cast<int64_t>(length)};
}

ChunkFiles::HolderPtr ChunkFiles::holder_at(size_t level, const Shape& position,
                                            std::atomic<bool>& lacks_file) const {
  const int64_t number = number_at(level, position);
  if (HolderPtr known = holders_[level].find<Holder>(number)) return known;
  std::shared_ptr<Holder> holder;
  if (level == 0) {
    const std::string path = io::join(node_.folder, key_of(position));
    const std::optional<io::FileVersion> version = io::look_for_file(path);
    if (!version) {
      lacks_file = true;
      return nullptr;
    }
    const io::FileBytes file = io::open_found_file(path, *version);
    if (file.size() == 0) throw DataError("it is empty");
    holder = std::make_shared<Holder>(file, io::ByteRange{0, file.size()});
  } else {
    const HolderPtr outer = holder_at(level - 1, position, lacks_file);
    const auto range = outer ? part_of(*outer, level - 1, position) : std::nullopt;
    if (!range) return nullptr;
    holder = std::make_shared<Holder>(outer->file, *range);
    holder->decoded_bytes = outer->decoded_bytes;
  }
  if (!array_.shardings.empty()) holder->open_shard(array_.shardings[level]);
  holders_[level].put(number, holder,
                      kMapWeight + holder->decoded_bytes + (8 * std::ssize(holder->index)));
  return holder;
}

ChunkFiles::Found ChunkFiles::find(std::span<const Shape> positions) const {
  const size_t level = holders_.size() - 1;
  // Each chunk after the number of what holds it, and where each holder's chunks start.
  std::vector<std::pair<int64_t, size_t>> sorted(positions.size());
  for (size_t i = 0; i < sorted.size(); ++i) sorted[i] = {number_at(level, positions[i]), i};
  std::ranges::sort(sorted);
  std::vector<size_t> starts;
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (i == 0 || sorted[i].first != sorted[i - 1].first) starts.push_back(i);
  }
  starts.push_back(sorted.size());

  Found found;
  found.chunks.resize(positions.size());
  found.owners.resize(positions.size());
  std::atomic<bool> lacks_file = false;
  const auto find_in_holder = [&](std::span<const std::pair<int64_t, size_t>> members) {
    const HolderPtr holder = holder_at(level, positions[members[0].second], lacks_file);
    if (!holder) return;
    found.owners[members[0].second] = holder;
    std::vector<io::ByteRange> ranges;
    std::vector<size_t> fetched;
    for (const auto& [number, i] : members) {
      const auto range =
          array_.shardings.empty() ? holder->range : part_of(*holder, level, positions[i]);
      if (!range) continue;
      if (const BufferPtr& map = holder->file.mapped()) {
        found.chunks[i] = std::string_view(*map).substr(range->offset, range->length);
      } else {
        ranges.push_back(*range);
        fetched.push_back(i);
      }
    }
    if (ranges.empty()) return;
    const std::vector<BufferPtr> answers = holder->file.read(ranges);
    for (size_t k = 0; k < answers.size(); ++k) {
      found.chunks[fetched[k]] = std::string_view(*answers[k]);
      found.owners[fetched[k]] = answers[k];
    }
  };
  const Threads threads = can_.maps ? Threads{0, Threads::kWhenSlow}
                                    : Threads{can_.requests_in_flight, Threads::kBlockingIo};
  parallel_for(starts.size() - 1, threads, [&](size_t job) {
    try {
      find_in_holder(std::span(sorted).subspan(starts[job], starts[job + 1] - starts[job]));
    } catch (const DataError& error) {
      fail<DataError>("its file {} is damaged: {}", key_of(positions[sorted[starts[job]].second]),
                      error.what());
    }
  });
  if (lacks_file) check_still_there();
  return found;
}

void ChunkFiles::check_still_there() const {
  const std::optional<io::FileVersion> now = io::look_for_file(node_.source);
  if (!now)
    fail<NotFoundError>("{} was removed after it was opened", printable(node_.folder, 1000));
  if (*now != node_.source_version) {
    fail<StorageError>("{} was changed after it was opened. Open it again.",
                       printable(node_.folder, 1000));
  }
}

int64_t ChunkFiles::stored_bytes() const {
  if (can_.is_remote) return 0;
  int64_t bytes = 0;
  io::FolderWalk files(node_.folder, "", [](const auto&, auto) { return true; });
  while (const std::optional<io::Entry> file = files.next()) {
    if (file->name != kDocumentName) bytes += io::status(io::join(node_.folder, file->name)).size;
  }
  return bytes;
}

}  // namespace shardsmith::zarr
