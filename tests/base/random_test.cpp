#include "base/random.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/philox.h"

namespace topgan {
namespace {

std::array<uint32_t, 4> words(Bits128 bits) { return {bits.a, bits.b, bits.c, bits.d}; }

// The known-answer vectors published with the generator.
TEST(Philox, GivesThePublishedValues) {
  EXPECT_EQ(words(philox(0, {0, 0, 0, 0})), words({0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words(philox(0x299f31d0a4093822, {0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344})),
            words({0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(RandomKey, DependsOnSeedAndPurpose) {
  EXPECT_NE(random_key(0, "ab"), random_key(1, "ab"));
  EXPECT_NE(random_key(0, "ab"), random_key(0, "ba"));
}

TEST(RandomPermutation, TakesEveryOrderEquallyOften) {
  std::map<std::vector<int64_t>, int> counts;
  for (uint64_t pass = 0; pass < 6000; ++pass) ++counts[random_permutation(3, 7, pass)];
  ASSERT_EQ(counts.size(), 6U);
  for (const auto& [order, count] : counts) {
    EXPECT_TRUE(std::ranges::is_permutation(order, std::array<int64_t, 3>{0, 1, 2}));
    EXPECT_NEAR(count, 1000, 120);
  }
}

}  // namespace
}  // namespace topgan
