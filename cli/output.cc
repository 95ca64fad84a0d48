#include <cstdio>
#include <string>

#include "commands.h"
#include "shardsmith/error.h"

namespace shardsmith::cli {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw StorageError("cannot write to standard output");
  }
}

void tell(std::string_view message) {
  std::fputs(("shardsmith: " + std::string(message) + "\n").c_str(), stderr);
}

}  // namespace shardsmith::cli
