// What a release wrote, every later build must open whole. See release_90fd202/README.md.
#include <set>

#include "io/files.h"
#include "io/hash.h"
#include "io/image.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {
namespace {

class ReleasedSnapshotTest : public TrainTest, public ::testing::WithParamInterface<const char*> {
 protected:
  void expect_same_picture(const fs::path& kept, const Words& flags = {}) const {
    Words command = {TOPGAN_GENERATE, "--device=cpu", "--network",   kept / "snapshot.safetensors",
                     "--seeds=1",     "--outdir",     scratch.path()};
    std::ranges::copy(flags, std::back_inserter(command));
    ASSERT_TRUE(ended(run({command}), 0));
    const io::Image expected = io::read_image(kept / "seed0001.png");
    const io::Image picture = io::read_image(scratch / "seed0001.png");
    ASSERT_EQ(picture.shape(), expected.shape());
    for (size_t i = 0; i < expected.pixels.size(); ++i) EXPECT_NEAR(picture.pixels[i], expected.pixels[i], 1);
  }
};

TEST_P(ReleasedSnapshotTest, GivesTheReleasesPicture) {
  const std::string name = GetParam();
  expect_same_picture(source_path("tests/tools/release_90fd202") / name,
                      name == "conditional" ? Words{"--class=1"} : Words{});
}

// The statistics of three more iterations depend on the weights, the moments, the context and the flags.
TEST_P(ReleasedSnapshotTest, ContinuesAsInTheRelease) {
  const fs::path release = source_path("tests/tools/release_90fd202");
  const fs::path kept = release / GetParam();
  ASSERT_TRUE(ended(run(bare_train({"--resume", kept / "snapshot.safetensors", "--data", release / "data",
                                    "--outdir=runs", "--kimg=0.08"})),
                    0, {"Continuing from", "at 0.056 kimg"}));
  const auto expected = nlohmann::json::parse(io::read_file(kept / "continued.json")).flatten();
  const auto context = snapshot_metadata(last_snapshot(run_folder()), "loop_context").flatten();
  for (const auto& [key, value] : expected.items()) {
    if (value.is_number_float()) {
      // Another CPU rounds float32 in another way.
      const double wanted = value;
      EXPECT_NEAR(context.at(key).get<double>(), wanted, (1e-3 * std::abs(wanted)) + 1e-5) << key;
    } else {
      EXPECT_EQ(context.at(key), value) << key;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Release90fd202, ReleasedSnapshotTest,
                         ::testing::Values("plain", "conditional", "lecam", "fine_tuned"),
                         [](const auto& tested) { return std::string(tested.param); });

TEST_F(ReleasedSnapshotTest, OfFormatVersion1Continues) {
  const fs::path kept = source_path("tests/tools/version1");
  expect_same_picture(kept);
  const Outcome outcome = run(bare_train(
      {"--resume", kept / "snapshot.safetensors", "--data", kept / "data", "--outdir=runs", "--kimg=0.064"}));
  ASSERT_TRUE(ended(outcome, 0, {"Continuing from", "at 0.04 kimg"}));
  EXPECT_EQ(occurrences(outcome.output, "G_adam"), 0) << outcome.output;
  EXPECT_THAT(logged(run_folder(), "Progress/tick"), ::testing::ElementsAre(2, 3));
  // The tick in progress had one iteration before the snapshot and has two after it, each with k = 4.
  EXPECT_THAT(logged(run_folder(), "Loss/scores/kept", "num"), ::testing::ElementsAre(12, 4));
  EXPECT_EQ(snapshot_metadata(last_snapshot(run_folder()), "loop_context")["iteration"], 8);
}

std::string checksum_of_fixtures(const fs::path& folder) {
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
    if (entry.is_regular_file() && entry.path().filename() != "README.md") files.insert(entry);
  io::Hasher hasher;
  for (const fs::path& file : files)
    hasher.add(file.lexically_relative(folder).string()).add(io::read_file(file));
  return hasher.digest().hex();
}

// If a test above fails, mend the reader or add a migration. Users' snapshots can't be rewritten either.
TEST(ReleasedSnapshots, AreNeverEdited) {
  EXPECT_EQ(checksum_of_fixtures(source_path("tests/tools/version1")), "ffd7427b7cc65c7a7b6a72d4faf8c19a");
  EXPECT_EQ(checksum_of_fixtures(source_path("tests/tools/release_90fd202")),
            "6ef00da13d024715f7292815df1d9369");
}

}  // namespace
}  // namespace topgan::testing
