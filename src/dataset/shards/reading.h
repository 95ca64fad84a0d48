#pragma once

// The ways to read shards. Each does what RowStore's method of that name says.

#include "dataset/shards/open_shards.h"

namespace shardsmith {

std::vector<Chunks> read_rows(const OpenShards& shards, std::span<const RowRange> ranges,
                              std::span<const int> columns, const ReadContext& context);

/// Lengths that are not in a map's offsets are `kept`, and in the disk cache if there is one.
void read_list_lengths(const OpenShards& shards, std::span<const RowRange> ranges, int column,
                       const CacheShare& kept, std::vector<int32_t>& lengths);

void read_list_parts(const OpenShards& shards, std::span<const ListPart> parts, int column,
                     const ReadContext& context, const PartVisitor& take);

}  // namespace shardsmith
