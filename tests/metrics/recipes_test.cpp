// The recipes that need pretrained networks, in the real `train`.
#include <set>

#include "io/safetensors.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

class Recipes : public TrainTest {
 protected:
  Recipes() {
    write_tiny_dinov2(scratch / "dinov2");
    write_tiny_resnet(scratch / "resnet");
  }
};

TEST_F(Recipes, AVisionAidedRunContinuesBitForBitAndOnlyWithItsBackbone) {
  const Words job = {"--vision-aided", "--dinov2=dinov2", "--gpus=2",
                     "--cond",         "--topk=0.9",      "--topk-epoch-kimg=0.008"};
  ASSERT_TRUE(ended(run(train(job, {"--kimg=0.064", "--outdir=whole"})), 0, {"a second discriminator on"}));
  ASSERT_TRUE(ended(run(train(job, {"--kimg=0.04"})), 0));
  write_tiny_dinov2(scratch / "other", 1);
  const Words again = {"--auto-resume", "--kimg=0.064"};
  EXPECT_TRUE(ended(run(train(job, {"--auto-resume", "--kimg=0.064", "--dinov2=other"})), 2,
                    {"is not the DINOv2 model"}));
  ASSERT_TRUE(ended(run(train(job, again)), 0, {"Continuing from"}));
  EXPECT_TRUE(have_same_state(last_snapshot(run_folder()), last_snapshot(run_folder(0, "whole"))));
  EXPECT_THAT(logged(run_folder(), "Loss/D/vision"), SizeIs(4));

  std::set<std::string> parts;
  for (const auto& [name, array] : io::read_safetensors(last_snapshot(run_folder())).arrays) {
    if (name.starts_with("D_vision.")) parts.insert(name.substr(0, name.find('.', 9)));
  }
  EXPECT_THAT(parts, ElementsAre("D_vision.head1", "D_vision.head2", "D_vision.head3"));
  EXPECT_TRUE(
      ended(run(train({"--vision-aided", "--dinov2=resnet", "--outdir=none"})), 2, {"--vision-aided=0"}));
  EXPECT_FALSE(exists(scratch / "none"));
}

TEST_F(Recipes, TheSmallDataPresetPicksItsBestByTheResNet) {
  const Outcome outcome =
      run(bare_train({"--data=data", "--resolution=32", "--cbase=128", "--cmax=8", "--kimg=0.016",
                      "--outdir=runs", "--cfg=small-data", "--dinov2=dinov2", "--resnet=resnet"}));
  EXPECT_TRUE(ended(outcome, 0, {"Vision-aided", "with kd_resnet_500", "mem_pixels "}));
}

class DefaultRecipe : public Recipes {
 protected:
  // Fine-tunes offline, and with no network in the cache.
  Outcome train_with(const Words& flags) const {
    if (!exists(scratch / "source")) {
      EXPECT_TRUE(ended(run(train({"--kimg=0.008", "--outdir=source"})), 0));
    }
    Command command = bare_train({"--data=data", "--resolution=32", "--outdir=runs", "--resnet=resnet",
                                  "--resume=" + last_snapshot(run_folder(0, "source")).string(),
                                  "--resume-mode=finetune", "--topk-epoch-kimg=1", "--auto-resume"});
    command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
    command.environment["HF_HUB_CACHE"] = scratch / "empty";
    return run(command);
  }
};

// The stop lies between two steps of the heads.
TEST_F(DefaultRecipe, ContinuesBitForBit) {
  ASSERT_TRUE(
      ended(train_with({"--dinov2=dinov2", "--kimg=0.048", "--outdir=whole"}), 0,
            {"Recipe:       limited-data", "every 4 iterations", "with kd_resnet_500", "mem_pixels "}));
  ASSERT_TRUE(ended(train_with({"--dinov2=dinov2", "--kimg=0.016", "--metrics=none"}), 0));
  ASSERT_TRUE(ended(train_with({"--dinov2=dinov2", "--kimg=0.048"}), 0, {"Continuing from"}));
  EXPECT_TRUE(have_same_state(last_snapshot(run_folder()), last_snapshot(run_folder(0, "whole"))));
}

TEST_F(DefaultRecipe, GoesWithoutADownloadThatFailsAndKeepsToThat) {
  ASSERT_TRUE(ended(train_with({"--kimg=0.008", "--metrics=none"}), 0,
                    {"takes its recipe with --vision-aided=0 instead"}));
  const Outcome later = train_with({"--kimg=0.016", "--dinov2=dinov2", "--dry-run"});
  EXPECT_TRUE(ended(later, 0, {"Continuing from"}));
  EXPECT_EQ(occurrences(later.output, "Vision-aided:"), 0);
  for (const char* wish : {"--cfg=limited-data", "--dinov2=resnet"})
    EXPECT_TRUE(ended(train_with({wish, "--outdir=none"}), 2, {"--vision-aided=0 trains without it"}))
        << wish;
}

TEST_F(DefaultRecipe, ShrinksLargePicturesOnACpuUnlessAPresetIsTyped) {
  const fs::path dataset_tool = fs::path(TOPGAN_CALC_METRICS).replace_filename("dataset_tool");
  ASSERT_TRUE(ended(
      run({.arguments = {dataset_tool, "--source=data", "--dest=large", "--resolution=256", "--max-images=4"},
           .folder = scratch.path()}),
      0));
  const auto plan = [&](const std::string& flag) {
    return run(bare_train({"--data=large", "--device=cpu", "--metrics=none", "--dry-run", flag}));
  };
  EXPECT_TRUE(ended(plan("--seed=1"), 0, {"pictures of 64x64", "channel base 2048", "to 2300 kimg"}));
  EXPECT_TRUE(ended(plan("--cfg=auto"), 0, {"pictures of 256x256", "channel base 16384", "to 25000 kimg"}));
}

}  // namespace
}  // namespace topgan::testing
