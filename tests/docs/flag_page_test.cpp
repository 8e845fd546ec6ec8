// docs/flags.md is made from the flag table, by ./run renew-flags.
#include <gtest/gtest.h>

#include "io/files.h"
#include "job/options/flag_table.h"
#include "tests/support/files.h"
#include "tools/cli/command.h"

namespace topgan::tools {
namespace {

constexpr std::string_view kIntroduction =
    R"(<!-- Written by ./run renew-flags, from job/options/flag_table.h. -->
# The flags of `train`

`train --help` prints the same. The [preset](training.md#presets) gives the default batch, learning rate, gamma, EMA, length and network, and [`limited-data`](small-data.md#the-presets) changes some others.
)";

std::string row_of(const Flag& flag) {
  return fmt::format("| {}`--{}{}` | {} |\n", flag.letter != 0 ? fmt::format("`-{}`, ", flag.letter) : "",
                     flag.name, is_switch(flag) ? "" : "=" + placeholder(flag), description(flag));
}

std::string flag_page() {
  std::string page(kIntroduction);
  for (const std::string& heading : headings_of(job::kFlag.all)) {
    page += fmt::format("\n| {} | |\n|---|---|\n", heading);
    for (const Flag& flag : job::kFlag.all) {
      if (flag.heading == heading) page += row_of(flag);
    }
  }
  return page;
}

TEST(FlagPage, IsCurrent) {
  EXPECT_EQ(io::read_file(testing::source_path("docs/flags.md")), flag_page()) << "Run ./run renew-flags.";
}

TEST(FlagPage, DISABLED_Renew) { io::write_file(testing::source_path("docs/flags.md"), flag_page()); }

}  // namespace
}  // namespace topgan::tools
