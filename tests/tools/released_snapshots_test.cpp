// What a release wrote, every later build must open whole. See the README.md of each release_* folder.
#include <map>
#include <set>

#include "io/files.h"
#include "io/hash.h"
#include "io/image.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {
namespace {

void expect_continued_as_in(const fs::path& kept, const fs::path& run) {
  const auto expected = nlohmann::json::parse(io::read_file(kept / "continued.json")).flatten();
  const auto context = snapshot_metadata(last_snapshot(run), "loop_context").flatten();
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

void expect_picture_as_in(const fs::path& kept, const fs::path& network, const Words& flags) {
  const ScratchFolder outdir;
  Words command = {TOPGAN_GENERATE, "--device=cpu", "--network",  network,
                   "--seeds=1",     "--outdir",     outdir.path()};
  std::ranges::copy(flags, std::back_inserter(command));
  ASSERT_TRUE(ended(run({command}), 0));
  const io::Image expected = io::read_image(kept / "seed0001.png", {.keeps_alpha = true});
  const io::Image picture = io::read_image(outdir / "seed0001.png", {.keeps_alpha = true});
  ASSERT_EQ(picture.shape(), expected.shape());
  for (size_t i = 0; i < expected.pixels.size(); ++i) EXPECT_NEAR(picture.pixels[i], expected.pixels[i], 1);
}

class ReleasedSnapshotTest : public TrainTest, public ::testing::WithParamInterface<const char*> {
 protected:
  static void expect_same_picture(const fs::path& kept, const Words& flags = {}) {
    expect_picture_as_in(kept, kept / "snapshot.safetensors", flags);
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
  expect_continued_as_in(kept, run_folder());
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

class ReleasedRunOnPhotos : public TrainTest {
 protected:
  ReleasedRunOnPhotos() { fs::copy(kept / "data", scratch / "photos", fs::copy_options::recursive); }

  Outcome begin_again(const Words& more) const {
    Words flags = {"--data=photos",
                   "--resume=start.safetensors",
                   "--resume-mode=finetune",
                   "--cond",
                   "--skip-bad",
                   "--batch=8",
                   "--tick=0.048",
                   "--metrics=none",
                   "--outdir=runs"};
    std::ranges::copy(more, std::back_inserter(flags));
    return run(bare_train(flags));
  }

  const fs::path kept = source_path("tests/tools/release_90fd202_photos");
  const Words as_today = {"Continuing from", "9 RGB pictures", "0 cats (5), 1 dogs (4)",
                          "it reads 1 more picture, and it applies colour profiles"};
};

TEST_F(ReleasedRunOnPhotos, IsRefusedWhileItsTableGivesOtherClasses) {
  const fs::path folder = scratch / "runs/00000-data-cond-auto1-batch8-finetune";
  fs::create_directories(folder);
  fs::copy(kept / "snapshot.safetensors", snapshot_at(folder, 56));
  EXPECT_TRUE(
      ended(begin_again({"--auto-resume", "--kimg=0.08"}), 2, {"into other classes", "--labels=FILE"}));

  fs::remove(scratch / "photos/metadata.csv");
  ASSERT_TRUE(ended(begin_again({"--auto-resume", "--kimg=0.064"}), 0, as_today));
  EXPECT_THAT(names_in(scratch / "runs", "0"), ::testing::SizeIs(1));
  // From a snapshot that this build wrote, nothing differs any more.
  const Outcome again = begin_again({"--auto-resume", "--kimg=0.08"});
  EXPECT_TRUE(ended(again, 0, {"at 0.064 kimg"}));
  EXPECT_EQ(occurrences(again.output, "other pixels") + occurrences(again.output, "not applied"), 0)
      << again.output;
  EXPECT_EQ(snapshot_metadata(last_snapshot(folder), "training_options")["unseeded_grids_kimg"], 0.056);

  Command score = bare_train(
      {"--network", kept / "snapshot.safetensors", "--data=photos", "--metrics=fd_pixels_20_full"});
  score.arguments[0] = TOPGAN_CALC_METRICS;
  const Outcome scored = run(score);
  EXPECT_TRUE(ended(scored, 0));
  EXPECT_EQ(occurrences(scored.output, "not the data"), 0) << scored.output;
}

struct ReleasedJob {
  std::string name;
  Words flags;           // Beside those that all have.
  std::string pictures;  // What the run says of its data.
  Words generate_flags;
  std::string change;  // How today's pixels differ, if they do.
};

// A copy of a whole run folder and its data, in another place than the release had them.
class ReleasedRunFolder : public TrainTest, public ::testing::WithParamInterface<ReleasedJob> {
 protected:
  ReleasedRunFolder() {
    fs::remove_all(scratch / "data");
    fs::copy(kept, scratch.path(), fs::copy_options::recursive);
    const std::string packed = snapshot_at(run_folder(), 56).string() + ".gz";
    if (fs::exists(packed)) {
      EXPECT_TRUE(ended(run({{"gunzip", packed}}), 0));
    }
    // Today's rules would give that run the classes cat and dog.
    if (GetParam().name != "splits") return;
    std::string table = "file_name,label\n";
    for (const fs::path& file : fs::recursive_directory_iterator(scratch / "data")) {
      const fs::path name = file.lexically_relative(scratch / "data");
      if (fs::is_regular_file(file)) table += fmt::format("{},{}\n", name.string(), name.begin()->string());
    }
    io::write_file(scratch / "labels.csv", table);
  }

  void expect_continued_in_place(const Command& command) const {
    const Outcome outcome = run(command);
    ASSERT_TRUE(ended(outcome, 0, {"Continuing from", "at 0.056 kimg", GetParam().pictures}));
    EXPECT_EQ(occurrences(outcome.output, "not applied") + occurrences(outcome.output, "Changed: the data"),
              0)
        << outcome.output;
    EXPECT_THAT(names_in(scratch / "runs", "0"), ::testing::SizeIs(1));
    EXPECT_THAT(logged(run_folder(), "Progress/kimg"), ::testing::ElementsAre(0.008, 0.056, 0.08));
    EXPECT_EQ(io::read_image(run_folder() / "reals.png") ==
                  io::read_image(kept / "runs" / run_folder().filename() / "reals.png"),
              GetParam().change.empty());
    EXPECT_EQ(occurrences(outcome.output, "other pixels: " + GetParam().change),
              GetParam().change.empty() ? 0 : 1)
        << outcome.output;
    if (GetParam().change.empty()) expect_continued_as_in(kept, run_folder());
  }

  const fs::path kept = source_path("tests/tools/release_f8ac885") / GetParam().name;
};

TEST_P(ReleasedRunFolder, GivesTheReleasesPicture) {
  expect_picture_as_in(kept, run_folder(), GetParam().generate_flags);
}

TEST_P(ReleasedRunFolder, IsFoundByItsCommand) {
  expect_continued_in_place(train(
      {"--cbase=32", "--cmax=4", "--z-dim=8", "--w-dim=8", "--tick=0.048", "--auto-resume", "--kimg=0.08"},
      GetParam().flags));
}

TEST_P(ReleasedRunFolder, ContinuesWithOnlyItsFilesNamed) {
  Words flags = {"--continue", run_folder(), "--data=data", "--kimg=0.08"};
  if (fs::exists(scratch / "dinov2")) flags.emplace_back("--dinov2=dinov2");
  if (fs::exists(scratch / "labels.csv")) flags.emplace_back("--labels=labels.csv");
  expect_continued_in_place(bare_train(flags));
}

INSTANTIATE_TEST_SUITE_P(ReleaseF8ac885, ReleasedRunFolder,
                         ::testing::ValuesIn(std::vector<ReleasedJob>{
                             {"numbered",
                              {"--cond", "--metrics=fd_pixels_20_full"},
                              "2 10 (1), 3 11 (1), 4 2 (2)",
                              {"--class=+2"}},
                             {"splits", {"--labels=labels.csv"}, "0 train (4), 1 val (2)", {"--class=1"}},
                             {"rgba", {"--resolution=12x8", "--channels=4"}, "4 RGBA pictures of 12x8"},
                             {"vision_aided", {"--vision-aided", "--dinov2=dinov2"}, "4 RGB pictures"},
                             {"sixteen_bit", {}, "4 grey pictures", {}, "the values from "},
                             {"burst", {"--skip-bad"}, "5 RGB pictures", {}, "it reads 1 more picture"}}),
                         [](const auto& tested) { return tested.param.name; });

using ReleasedRunOnSplits = TrainTest;

TEST_F(ReleasedRunOnSplits, IsRefusedWithACommandThatFineTunesIt) {
  fs::remove_all(scratch / "data");
  fs::copy(source_path("tests/tools/release_f8ac885/splits"), scratch.path(), fs::copy_options::recursive);
  const Outcome refusal = run(
      train({"--cbase=32", "--cmax=4", "--z-dim=8", "--w-dim=8", "--cond", "--auto-resume", "--kimg=0.016"}));
  ASSERT_TRUE(ended(refusal, 2, {"other classes: train", "--labels=FILE"}));
  EXPECT_THAT(names_in(scratch / "runs", "0"), ::testing::SizeIs(1));
  EXPECT_TRUE(ended(run(printed_command(refusal, "To fine-tune", scratch.path())), 0,
                    {"Fine-tuning", "0 cat (", "1 dog ("}));
}

class ReleasedRun : public TrainTest {
 protected:
  void copy_release(const std::string& name) const {
    fs::remove_all(scratch / "data");
    fs::copy(source_path("tests/tools/release_f8ac885") / name, scratch.path(), fs::copy_options::recursive);
  }

  Outcome score(const Words& flags) const {
    Command command = bare_train(flags);
    command.arguments[0] = TOPGAN_CALC_METRICS;
    command.arguments.emplace_back("--metrics=fd_pixels_20_full");
    return run(command);
  }
};

TEST_F(ReleasedRun, LosesItsBestWithAChangeOfThePixelsOrTheData) {
  copy_release("sixteen_bit");
  // No later score can beat this one.
  const auto make_best = [](const fs::path& folder, int64_t images) {
    const double kimg = static_cast<double>(images) / 1000;
    io::write_file(folder / "metric-fd_pixels_20_full.jsonl",
                   nlohmann::json{{"kimg", kimg}, {"results", {{"fd_pixels_20_full", 0}}}}.dump() + "\n");
    io::write_file(folder / "best-snapshot.json",
                   nlohmann::json{{"snapshot", snapshot_at(folder, images).filename().string()},
                                  {"metric", "fd_pixels_20_full"},
                                  {"value", 0},
                                  {"kimg", kimg}}
                       .dump());
  };
  make_best(run_folder(), 56);
  ASSERT_TRUE(ended(run(bare_train({"--continue", run_folder(), "--data=data", "--kimg=0.064",
                                    "--metrics=fd_pixels_20_full", "--keep=1"})),
                    0, {"other pixels", "best so far"}));
  EXPECT_TRUE(ended(score({"--network", run_folder()}), 0, {"000000.064.safetensors, the run's best"}));
  EXPECT_THAT(saved_images(run_folder()), ::testing::ElementsAre(56, 64));

  make_best(run_folder(), 64);
  write_pictures(scratch / "other", 8);
  ASSERT_TRUE(ended(run(bare_train({"--resume", run_folder(), "--resume-mode=continue", "--data=other",
                                    "--outdir=runs", "--kimg=0.072"})),
                    0, {"Changed: the data"}));
  EXPECT_TRUE(ended(score({"--network", run_folder(1)}), 0, {"000000.072.safetensors, the run's best"}));
}

TEST_F(ReleasedRun, IsScoredAsOnOtherDataUnlessItsWindowIsGiven) {
  copy_release("sixteen_bit");
  EXPECT_TRUE(
      ended(score({"--network", run_folder(), "--data=data"}), 0, {"other pixels", "\"other_data\""}));
  const Outcome as_trained = score({"--network", run_folder(), "--data=data", "--window=0,65535"});
  EXPECT_TRUE(ended(as_trained, 0));
  EXPECT_EQ(occurrences(as_trained.output, "other pixels") + occurrences(as_trained.output, "other_data"), 0)
      << as_trained.output;
}

// 8×8 grey pixels of 16 bits, which rise from 0 in these steps.
std::string ramp_tiff(int step) {
  std::vector<int> words = {0x4949, 42, 136, 0};
  for (int i = 0; i < 64; ++i) words.push_back(i * step);
  const std::map<int, int> tags = {{256, 8}, {257, 8}, {258, 16}, {262, 1}, {273, 8}, {279, 128}};
  words.push_back(static_cast<int>(tags.size()));
  for (const auto& [tag, value] : tags) words.insert(words.end(), {tag, 3, 1, 0, value, 0});
  std::string bytes;
  for (const int word : words) bytes += {static_cast<char>(word), static_cast<char>(word >> 8)};
  return bytes + std::string(4, '\0');
}

TEST_F(ReleasedRun, LendsTheWindowOfItsDataToScoredImages) {
  copy_release("sixteen_bit");
  fs::create_directories(scratch / "dark");
  for (const int step : {14, 15, 16})
    io::write_file(scratch / fmt::format("dark/{}.tif", step), ramp_tiff(step));
  EXPECT_TRUE(ended(score({"--images=dark", "--data=dark"}), 0, {"dark: The values from 0 to 1008"}));
  EXPECT_TRUE(ended(score({"--images=dark", "--data=data"}), 0, {"dark: The values from 0 to 4095"}));
  EXPECT_TRUE(ended(score({"--images=dark", "--data=data", "--window=5,900"}), 0,
                    {"data: The values from 5 to 900", "dark: The values from 5 to 900"}));

  write_pictures(scratch / "samples", 4);
  const Outcome of_samples = score({"--images=samples", "--data=data"});
  EXPECT_TRUE(ended(of_samples, 0));
  EXPECT_EQ(occurrences(of_samples.output, "no effect"), 0) << of_samples.output;
}

TEST_F(ReleasedRun, KeepsItsClassNumbersWhenFineTunedOnTheSameNames) {
  copy_release("numbered");
  const fs::path model = last_snapshot(run_folder());
  const auto tune = [&](const char* length) {
    return run(bare_train({"--resume", model, "--resume-mode=finetune", "--data=data", "--cond", "--batch=8",
                           "--metrics=none", "--outdir=tuned", "--auto-resume", length}));
  };
  ASSERT_TRUE(ended(tune("--kimg=0.008"), 0, {"Fine-tuning", "2 10 (1), 3 11 (1), 4 2 (2)"}));
  EXPECT_TRUE(ended(tune("--kimg=0.016"), 0, {"Continuing from", "2 10 (1), 3 11 (1), 4 2 (2)"}));
  EXPECT_EQ(snapshot_metadata(last_snapshot(run_folder(0, "tuned")), "class_names"),
            snapshot_metadata(model, "class_names"));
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
  EXPECT_EQ(checksum_of_fixtures(source_path("tests/tools/release_90fd202_photos")),
            "48fccc4d6a3e2fdf70dda6b204738529");
  EXPECT_EQ(checksum_of_fixtures(source_path("tests/tools/release_f8ac885")),
            "fec03f4ebf9d4be64d679cb0bcd7aebc");
}

}  // namespace
}  // namespace topgan::testing
