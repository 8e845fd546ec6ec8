// The files that people share hold no path of the machine that made them.
#include "io/files.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {
namespace {

class PrivatePathsTest : public TrainTest {
 protected:
  Outcome run_tool(const char* program, const Words& flags) const {
    Command command = bare_train({});
    command.arguments = flags;
    command.arguments.insert(command.arguments.begin(), program);
    return run(command);
  }

  void write_table(const fs::path& path) const {
    std::string table = "file_name,label\n";
    for (int i = 0; i < 24; ++i) table += fmt::format("{}.png,{}\n", i, i < 9 ? "cat" : "dog");
    io::write_file(scratch / path, table);
  }

  bool names_scratch(const fs::path& file) const {
    return occurrences(io::read_file(file), scratch.path().filename().string()) > 0;
  }
};

TEST_F(PrivatePathsTest, OnlyTheRunFoldersOwnRecordsHaveThem) {
  write_table("labels.csv");
  ASSERT_TRUE(ended(run(train({"--kimg=0.008", "--outdir=source"})), 0));
  ASSERT_TRUE(ended(
      run(train({"--kimg=0.016", "--labels=labels.csv", "--cache-dir=kept", "--metrics=fd_pixels_20_full",
                 "--resume-mode=finetune", "--resume=" + last_snapshot(run_folder(0, "source")).string()})),
      0));
  ASSERT_TRUE(ended(
      run_tool(TOPGAN_CONVERT, {"--network", run_folder(), "--dest", run_folder() / "copy.safetensors"}), 0));
  Words naming;
  for (const std::string& name : names_in(run_folder())) {
    if (names_scratch(run_folder() / name)) naming.push_back(name);
  }
  EXPECT_THAT(naming,
              ::testing::ElementsAre("environment.json", "log.txt", "resume.json", "training_options.json"));
  EXPECT_EQ(occurrences(io::read_file(run_folder() / "report.html"), TOPGAN_TRAIN), 0);

  EXPECT_TRUE(
      ended(run(bare_train({"--resume", last_snapshot(run_folder()), "--kimg=0.024"})), 0, {"0 cat (9)"}));
  fs::remove(run_folder() / "training_options.json");
  EXPECT_TRUE(ended(run(bare_train({"--continue", run_folder(), "--kimg=0.024"})), 0, {"0 cat (9)"}));
}

TEST_F(PrivatePathsTest, ConvertTakesThemOutOfAnOldSnapshot) {
  const fs::path old =
      last_snapshot(source_path("tests/tools/release_f8ac885/rgba/runs/00000-data-auto1-batch8"));
  ASSERT_GT(occurrences(io::read_file(old), "/tmp/topgan"), 0);
  ASSERT_TRUE(ended(run_tool(TOPGAN_CONVERT, {"--network", old, "--dest=new.safetensors"}), 0));
  EXPECT_EQ(occurrences(io::read_file(scratch / "new.safetensors"), "/tmp/topgan"), 0);
  EXPECT_TRUE(have_same_state(old, scratch / "new.safetensors"));
}

TEST_F(PrivatePathsTest, ACopiedSnapshotAsksForItsData) {
  write_table("data/table.csv");
  ASSERT_TRUE(ended(run(train({"--kimg=0.008", "--labels=data/table.csv"})), 0));
  fs::copy(last_snapshot(run_folder()), scratch / "copy.safetensors");
  fs::rename(scratch / "data", scratch / "moved");
  EXPECT_TRUE(ended(run(bare_train({"--resume=copy.safetensors", "--kimg=0.016"})), 2, {"with --data"}));
  EXPECT_TRUE(ended(run(bare_train({"--resume=copy.safetensors", "--kimg=0.016", "--data=moved"})), 0,
                    {"Continuing from", "0 cat (9)"}));

  Words score = {"--network=copy.safetensors", "--metrics=fd_pixels_20_full", "--device=cpu"};
  EXPECT_TRUE(ended(run_tool(TOPGAN_CALC_METRICS, score), 2, {"with --data"}));
  score.emplace_back("--data=moved");
  const Outcome scored = run_tool(TOPGAN_CALC_METRICS, score);
  EXPECT_TRUE(ended(scored, 0));
  EXPECT_EQ(occurrences(scored.output, "not the data"), 0) << scored.output;
}

TEST_F(PrivatePathsTest, ASnapshotTakesOnlyThePathsOfItsOwnData) {
  write_pictures(scratch / "other", 16, 1);
  ASSERT_TRUE(ended(run(train({"--kimg=0.008"})), 0));
  ASSERT_TRUE(ended(run(train({"--kimg=0.008", "--data=other"})), 0));
  const auto score = [&](const fs::path& snapshot) {
    return run_tool(TOPGAN_CALC_METRICS,
                    {"--network", snapshot, "--metrics=fd_pixels_20_full", "--device=cpu"});
  };
  const fs::path copy = run_folder(1) / "copy.safetensors";
  fs::copy(last_snapshot(run_folder()), copy);
  EXPECT_TRUE(ended(score(copy), 2, {"with --data"}));
  EXPECT_TRUE(ended(run(bare_train({"--resume", copy, "--resume-mode=continue", "--kimg=0.016"})), 2,
                    {"with --data"}));

  ASSERT_TRUE(ended(
      run(bare_train({"--continue", run_folder(), "--data=other", "--resume-mode=continue", "--kimg=0.016"})),
      0));
  const Outcome earlier = score(snapshot_at(run_folder(), 8));
  EXPECT_TRUE(ended(earlier, 0));
  EXPECT_EQ(occurrences(earlier.output, "not the data"), 0) << earlier.output;
}

TEST_F(PrivatePathsTest, AJobKnowsItsStartingModelByItsHash) {
  ASSERT_TRUE(ended(run(train({"--kimg=0.016", "--outdir=source"})), 0));
  const fs::path source = run_folder(0, "source");
  const auto tune = [&](const char* model, const char* length) {
    return run(train({"--resume", model, "--resume-mode=finetune", "--auto-resume", length}));
  };
  fs::copy(snapshot_at(source, 8), scratch / "a.safetensors");
  ASSERT_TRUE(ended(tune("a.safetensors", "--kimg=0.008"), 0, {"Fine-tuning"}));
  fs::rename(scratch / "a.safetensors", scratch / "b.safetensors");
  EXPECT_TRUE(ended(tune("b.safetensors", "--kimg=0.016"), 0, {"Continuing from"}));
  fs::copy(snapshot_at(source, 16), scratch / "b.safetensors", fs::copy_options::overwrite_existing);
  EXPECT_TRUE(ended(tune("b.safetensors", "--kimg=0.008"), 0, {"Fine-tuning"}));
  EXPECT_THAT(names_in(scratch / "runs", "0"), ::testing::SizeIs(2));
}

}  // namespace
}  // namespace topgan::testing
