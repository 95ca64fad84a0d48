#include "formats/hdf5/fetched_chunks.h"

#include <algorithm>

#include "base/thread_pool.h"

namespace shardsmith::hdf5 {

FetchedChunks::FetchedChunks(const Dataset& dataset, std::span<const Shape> positions)
    : positions_(positions), places_(positions.size()) {
  const File& file = *dataset.object.file();
  // Neighbours mostly share their part of the index. The first brings the parts that all share.
  constexpr size_t kNeighbours = 32;
  places_[0] = dataset.place_of(positions[0]);
  parallel_for(divide_up(std::ssize(positions), kNeighbours),
               {std::min(file.bytes().requests_in_flight(), 16), Threads::kBlockingIo},
               [&](size_t job) {
                 const size_t end = std::min((job + 1) * kNeighbours, positions.size());
                 for (size_t i = job * kNeighbours; i < end; ++i)
                   places_[i] = dataset.place_of(positions[i]);
               });
  std::vector<io::ByteRange> ranges;
  ranges.reserve(places_.size());
  for (const auto& place : places_)
    ranges.push_back(place ? file.range(place->address, place->bytes) : io::ByteRange());
  bytes_ = file.bytes().read(ranges);
}

std::optional<StoredChunk> FetchedChunks::at(const Shape& position) const {
  const size_t i = std::ranges::lower_bound(positions_, position) - positions_.begin();
  const std::optional<ChunkPlace>& place = places_[i];
  if (!place) return std::nullopt;
  return StoredChunk{std::string_view(*bytes_[i]), place->skipped_filters};
}

}  // namespace shardsmith::hdf5
