// libFuzzer's entry points. It passes over flags that start with two dashes, such as --target=NAME.

#include <cstdint>
#include <iostream>
#include <string>

#include "shardsmith/runtime.h"
#include "targets.h"

namespace {
const shardsmith::fuzz::Target* chosen = nullptr;
}

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  shardsmith::set_threads(1);
  for (const std::string_view argument : std::span(*arguments, *count)) {
    for (const shardsmith::fuzz::Target& target : shardsmith::fuzz::targets()) {
      if (argument == "--target=" + std::string(target.name)) chosen = &target;
    }
  }
  if (chosen != nullptr) return 0;
  std::cerr << "Pass --target=NAME, with a name from tests/fuzz/targets.cc.\n";
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
