#include "base/progress_bar.h"

#include <gmock/gmock.h>
#include <unistd.h>

namespace topgan {
namespace {

TEST(ProgressInALog, IsALineForEachInterval) {
  if (isatty(STDOUT_FILENO) != 0) GTEST_SKIP() << "on a terminal it is a bar";
  std::vector<std::string> lines;
  for (const int hours : {0, 1}) {
    ProgressBar bar{std::chrono::hours(hours)};
    for (const int done : {0, 4, 8}) {
      if (const auto line = bar.update("Counting", done, 8)) lines.push_back(*line);
    }
  }
  EXPECT_THAT(lines, ::testing::ElementsAre(::testing::MatchesRegex("  Counting: 4 of 8, .* left")));
}

}  // namespace
}  // namespace topgan
