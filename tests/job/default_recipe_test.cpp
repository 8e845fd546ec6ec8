#include "job/options/default_recipe.h"

#include <gmock/gmock.h>

#include "job/options/hyperparameters.h"
#include "tests/job/typed_settings.h"

namespace topgan::job {
namespace {

Settings by_default(const std::string& text, int64_t pictures, int64_t side, int gpus,
                    const std::optional<networks::Architecture>& fine_tuned = std::nullopt) {
  Settings settings = new_settings(flags_in("--data=x " + text), fine_tuned);
  complete_settings(settings, {{side}, pictures}, {.gpus = gpus}, /*continues=*/false);
  return settings;
}

std::string recipe_of(const Settings& settings) {
  const Flags flags = settings.flags();
  const networks::ConvolutionsSpec& width = settings.architecture.generator.convolutions;
  return fmt::format("{} batch {} rate {} {}/{} for {}", flags[kFlag.preset], flags[kFlag.batch],
                     flags[kFlag.learning_rate], width.channel_base, width.channel_max,
                     flags[kFlag.total_kimg]);
}

TEST(DefaultRecipe, KeepsToThePublishedSettingsBeyondItsEvidence) {
  EXPECT_EQ(recipe_of(by_default("", 5000, 128, 1)), "limited-data batch 8 rate 0.0025 16384/512 for 25000");
  EXPECT_EQ(recipe_of(by_default("--cmax=64", 500, 32, 1)),
            "limited-data batch 8 rate 0.006 16384/64 for 25000");
  for (const auto& [pictures, side] : {std::pair(5001, 128), {500, 256}, {500, 16}})
    EXPECT_EQ(recipe_of(by_default("", pictures, side, 1)), "auto batch 32 rate 0.0025 16384/512 for 25000");
  EXPECT_EQ(by_default("--generator=stylegan3-t", 500, 64, 1).flags()[kFlag.preset], "auto");
}

TEST(DefaultRecipe, TakesANightOnACpuAndGivesWayToFlags) {
  EXPECT_EQ(recipe_of(by_default("", 500, 64, 0)), "limited-data batch 8 rate 0.006 2048/128 for 2300");
  EXPECT_EQ(recipe_of(by_default("", 50000, 64, 0)), "auto batch 32 rate 0.0025 2048/128 for 2600");
  EXPECT_EQ(recipe_of(by_default("--cbase=4096 --kimg=7", 500, 64, 0)),
            "limited-data batch 8 rate 0.0025 4096/256 for 7");
  EXPECT_EQ(recipe_of(by_default("--cmax=128 --mbstd-group=16", 500, 64, 0)),
            "limited-data batch 16 rate 0.006 2048/128 for 2300");
  EXPECT_EQ(by_default("--nkimg=5000", 500, 64, 0).flags()[kFlag.total_kimg], 7300);
  const Settings published = by_default("--cfg=auto", 500, 256, 0);
  EXPECT_EQ(recipe_of(published), "auto batch 16 rate 0.0025 16384/512 for 25000");
  const Settings tuned = by_default("", 500, 256, 0, published.architecture);
  EXPECT_EQ(recipe_of(tuned), "auto batch 32 rate 0.0025 16384/512 for 31");
  EXPECT_EQ(schedule_of(tuned.flags()).tick_images, 310);
  EXPECT_DOUBLE_EQ(tuned.flags()[kFlag.topk_epoch_kimg], 0.31);
  EXPECT_DOUBLE_EQ(
      by_default("--blur-sigma=10", 500, 256, 0, published.architecture).flags()[kFlag.blur_kimg].value_or(0),
      31.0 / 6);
}

TEST(DefaultRecipe, IsChosenOnceAndIsAnotherJobThanAnyPreset) {
  const Settings first = by_default("", 500, 64, 0);
  EXPECT_EQ(continued(first, "").flags().given(), first.flags().given());
  Settings of_many = continued_settings(no_flags(), by_default("", 50000, 64, 1));
  complete_settings(of_many, {{64}, 500}, {}, /*continues=*/true);
  EXPECT_EQ(recipe_of(of_many), "auto batch 32 rate 0.0025 16384/512 for 25000");
  EXPECT_FALSE(continued(first, "--cfg=auto").flags()[kFlag.shared_fakes]);

  for (const char* flag : {"--cfg=auto", "--shared-fakes=0", "--vision-aided=0", "--vision-warmup=0"})
    EXPECT_NE(by_default(flag, 500, 64, 0).job.given(), first.job.given()) << flag;
}

TEST(DefaultRecipe, LetsTheCommandOfAnEarlierReleaseFindItsRun) {
  for (const char* flag : {"--cfg=auto", "--vision-aided=0"}) {
    const Settings typed = by_default(flag, 50000, 64, 1);
    nlohmann::json released = typed;
    released["job"] = nlohmann::json::object();
    released["version"] = 3;
    EXPECT_EQ(released.get<Settings>().job.given(), typed.job.given()) << flag;
    released.erase("version");
    EXPECT_EQ(released.get<Settings>().job.given(), typed.job.given()) << flag;
  }
}

TEST(DefaultRecipe, GivesANewModelWithoutHeadsAStrongerPenalty) {
  const auto gamma_offline = [](Settings settings) {
    go_without_heads(settings);
    return settings.flags()[kFlag.r1_gamma];
  };
  const Settings fresh = by_default("", 500, 32, 0);
  EXPECT_DOUBLE_EQ(fresh.flags()[kFlag.r1_gamma], 0.1024);
  EXPECT_DOUBLE_EQ(by_default("--vision-aided=0", 500, 32, 0).flags()[kFlag.r1_gamma], 0.512);
  EXPECT_DOUBLE_EQ(gamma_offline(fresh), 0.512);
  EXPECT_DOUBLE_EQ(gamma_offline(by_default("--gamma=3", 500, 32, 0)), 3);
  EXPECT_DOUBLE_EQ(gamma_offline(by_default("", 500, 32, 0, fresh.architecture)), 0.1024);
}

TEST(DefaultRecipe, FadesInItsHeadsOnlyForANewModel) {
  const auto described = [](const Settings& settings) {
    const training::Hyperparameters given = hyperparameters_of(settings, 1);
    return fmt::format("{} {} {:g}", given.is_vision_aided, given.vision_interval, given.vision_warmup_kimg);
  };
  const Settings fresh = by_default("", 500, 32, 0);
  EXPECT_EQ(described(fresh), "true 4 40");
  EXPECT_EQ(described(by_default("", 500, 32, 0, fresh.architecture)), "true 4 0");
}

}  // namespace
}  // namespace topgan::job
