#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "array/layout.h"
#include "array/store.h"

namespace shardsmith {

/// The layout's compression. If it names no codec: LZ4, the quicker to read, unless zstd makes some
/// sample blocks much smaller.
blosc::Compression choose_compression(const ArrayStore& source, const blosc::Geometry& geometry,
                                      const ArrayLayout& layout);

/// Compresses every chunk, on several threads and in bounded memory. It calls write(number, chunk)
/// on this thread, in an order that does not depend on the threads.
void encode_array(const ArrayStore& source, const blosc::Geometry& geometry,
                  const blosc::Compression& compression, int threads,
                  const std::function<void(int64_t, std::string_view)>& write);

}  // namespace shardsmith
