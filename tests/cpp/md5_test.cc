#include "base/md5.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>
#include <openssl/evp.h>

#include "support.h"

namespace shardsmith {
namespace {

Md5 openssl_md5(std::string_view message) {
  Md5 digest{};
  EVP_Digest(message.data(), message.size(), digest.data(), nullptr, EVP_md5(), nullptr);
  return digest;
}

TEST(Md5, EqualsOpenSslAtEveryLengthAroundTheBlocks) {
  std::mt19937 random(1);
  for (size_t length = 0; length < 200; ++length) {
    const std::string message = random_bytes(random, length);
    EXPECT_EQ(md5(message), openssl_md5(message)) << length;
  }
}

TEST(Md5, LanesEqualOpenSslOnEveryInstructionSet) {
  std::mt19937 random(2);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (size_t count = 0; count < 70; ++count) {
      std::vector<std::string> messages(count);
      for (std::string& message : messages) {
        message = random_bytes(random, random() % (count % 2 == 0 ? 200 : 3000));
      }
      const std::vector<Md5> digests =
          md5_many(std::vector<std::string_view>(messages.begin(), messages.end()));
      for (size_t i = 0; i < count; ++i) {
        ASSERT_EQ(digests[i], openssl_md5(messages[i])) << hwy::TargetName(target);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace shardsmith
