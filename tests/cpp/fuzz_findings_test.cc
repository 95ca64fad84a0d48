#include <gtest/gtest.h>

#include "../fuzz/targets.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

// Each file once crashed a parser, hung it, or made it ask for gigabytes. Its name says whether it
// is to be read or refused.
TEST(FuzzFindings, AreReadOrRefused) {
  int count = 0;
  for (const fuzz::Target& target : fuzz::targets()) {
    const std::string folder = io::join(FUZZ_FINDINGS, target.name);
    for (const io::Entry& entry : io::list(folder)) {
      const std::string path = io::join(folder, entry.name);
      EXPECT_EQ(target.run(io::read_file(path)), entry.name.starts_with("read-")) << path;
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace shardsmith
