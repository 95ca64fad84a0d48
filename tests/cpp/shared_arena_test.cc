#include "columns/shared_arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <random>
#include <thread>

#include "columns/byte_sink.h"

namespace shardsmith {
namespace {

bool is_filled_with(const arrow::Buffer& buffer, char byte) {
  return std::string_view(buffer).find_first_not_of(byte) == std::string_view::npos;
}

TEST(SharedArena, BuffersKeepTheirBytesWhileOthersComeAndGo) {
  std::vector<std::jthread> threads;
  for (const char name : {'a', 'i', 'q'}) {
    threads.emplace_back([name] {
      std::mt19937 random(name);
      std::optional<SharedArena> arena;
      std::array<BufferPtr, 8> held;
      for (int round = 0; round < 200; ++round) {
        if (random() % 4 == 0) arena.reset();
        if (random() % 2 == 0) arena.emplace();
        const size_t place = random() % held.size();
        const auto byte = static_cast<char>(name + place);
        EXPECT_TRUE(!held[place] || is_filled_with(*held[place], byte));
        ByteSink sink;
        for (int part = 0; part < 3; ++part) {
          const auto bytes = static_cast<int64_t>(1 + (random() % (2'500'000 >> random() % 10)));
          std::fill_n(sink.extend(bytes), bytes, byte);
        }
        held[place] = sink.finish();
      }
    });
  }
}

TEST(SharedArena, WhatOneThreadFreesServesAnother) {
  const SharedArena arena;
  BufferPtr buffer;
  std::jthread([&] { buffer = allocate<char>(3 << 20); }).join();
  const uint8_t* const first = buffer->data();
  buffer.reset();
  EXPECT_EQ(allocate<char>(3 << 20)->data(), first);
}

TEST(SharedArena, MoreThanItHoldsCanBeAllocated) {
  const SharedArena arena;
  std::vector<BufferPtr> buffers(100);
  for (uint8_t i = 0; BufferPtr& buffer : buffers) {
    buffer = allocate<char>(4 << 20);
    buffer->mutable_data()[0] = i++;
  }
  for (size_t i = 0; i < buffers.size(); ++i) EXPECT_EQ(buffers[i]->data()[0], i);
}

}  // namespace
}  // namespace shardsmith
