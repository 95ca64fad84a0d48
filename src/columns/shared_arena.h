#pragma once

namespace arrow {
class MemoryPool;
}

namespace shardsmith {

/// Where the engine's buffers come from: Arrow's pool, unless a SharedArena exists.
arrow::MemoryPool* buffer_memory();

/// While one exists, buffers of 32 KiB to 4 MiB come from an arena that all threads share, lowest
/// address first. Arrow's allocator keeps free blocks for each thread and size, so where one thread
/// frees what another made, it holds several times the bytes in use, and more as time passes.
///
/// Buffers may outlive it. The last one to end gives the arena's free memory back to the system.
class SharedArena {
 public:
  SharedArena();
  SharedArena(const SharedArena&) = delete;
  SharedArena& operator=(const SharedArena&) = delete;
  ~SharedArena();
};

}  // namespace shardsmith
