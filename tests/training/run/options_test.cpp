#include <gmock/gmock.h>

#include <random>

#include "io/files.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "training/options/batch_split.h"
#include "training/options/flags_json.h"
#include "training/options/memory_need.h"
#include "training/options/presets.h"
#include "training/options/recipe_of.h"

namespace topgan::training {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Takes every --name=value in the text.
Flags flags_in(const std::string& text) {
  Flags flags = no_flags();
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    if (word.starts_with("--") && equals != std::string::npos)
      flags.set(word.substr(2, equals - 2), word.substr(equals + 1));
  }
  return flags;
}

Settings settled(const std::string& text, int64_t resolution = 256, int processes = 1,
                 const std::optional<networks::Architecture>& fine_tuned = std::nullopt) {
  Settings settings = new_settings(flags_in("--data=x " + text), fine_tuned);
  settle(settings, {.image = {.resolution = resolution}, .processes = processes});
  return settings;
}

Recipe recipe(const std::string& text, int64_t resolution = 256, int processes = 1) {
  return recipe_of(settled(text, resolution, processes), processes);
}

Settings continued(const Settings& earlier, const std::string& text, int processes = 1) {
  Settings settings = continued_settings(flags_in(text), nlohmann::json(earlier).get<Settings>());
  settle(settings, {.image = earlier.architecture.image, .processes = processes});
  return settings;
}

auto split_of(const Recipe& recipe) { return std::tuple(recipe.batch, recipe.batch_gpu, recipe.mbstd_group); }

TEST(Options, WhatIsFarBeyondTheMemoryIsRefusedWithAdviceThatFits) {
  const auto refusal = [](const std::string& flags, bool on_gpu = false) -> std::string {
    try {
      check_memory(recipe(flags, 1024), {.on_gpu = on_gpu, .host_bytes = 16e9});
      return "";
    } catch (const UserError& error) {
      return error.what();
    }
  };
  EXPECT_EQ(refusal(""), "");
  EXPECT_THAT(refusal("--cbase=4194304 --cmax=8192"), HasSubstr("smaller network"));
  EXPECT_THAT(refusal("--batch=65536", true), HasSubstr("smaller --batch "));
  EXPECT_EQ(refusal("--batch=512", true), "");
  const std::string advice = refusal("--batch=512");
  EXPECT_THAT(advice, HasSubstr("gives it 16.0 GB. Add --batch-gpu=4 "));
  EXPECT_EQ(refusal("--batch=512 " + advice), "");
}

TEST(Options, AutoFollowsTheResolutionAndTheProcesses) {
  const Recipe small = recipe("", 256, 2);
  EXPECT_EQ(split_of(small), std::tuple(32, 16, 4));
  EXPECT_DOUBLE_EQ(small.r1_gamma, 0.4096);
  EXPECT_EQ(small.ema_kimg, 10);
  EXPECT_EQ(small.ema_rampup, 0.05);
  EXPECT_EQ(small.learning_rate, 0.0025);
  EXPECT_EQ(small.architecture.generator.mapping.layers, 2);
  EXPECT_EQ(small.architecture.discriminator.blocks.channel_base, 16384);

  const Recipe large = recipe("", 1024, 8);
  EXPECT_EQ(split_of(large), std::tuple(32, 4, 4));
  EXPECT_EQ(large.learning_rate, 0.002);
  EXPECT_EQ(large.architecture.generator.blocks.channel_base, 32768);

  EXPECT_EQ(split_of(recipe("", 32, 3)), std::tuple(60, 20, 4));
  for (int64_t resolution = 4; resolution <= 8192; resolution *= 2) {
    for (int processes = 1; processes <= 40; ++processes) EXPECT_NO_THROW(recipe("", resolution, processes));
  }
}

TEST(Options, WithABatchTheProcessesChangeOnlyTheRound) {
  const Settings alone = settled("--batch=24", 256, 1);
  EXPECT_EQ(nlohmann::json(alone), nlohmann::json(settled("--batch=24", 256, 3)));
  EXPECT_DOUBLE_EQ(recipe_of(alone, 1).r1_gamma, 0.0002 * 256 * 256 / 24);
  EXPECT_EQ(split_of(recipe_of(alone, 3)), std::tuple(24, 8, 4));
  EXPECT_EQ(split_of(recipe("--batch=6")), std::tuple(6, 6, 3));
}

TEST(Options, APresetKeepsItsBatchOnFewerProcesses) {
  for (const std::string_view name : preset_names()) EXPECT_NO_THROW(recipe(concat("--cfg=", name))) << name;
  EXPECT_EQ(split_of(recipe("--cfg=paper256", 256, 2)), std::tuple(64, 8, 8));
  EXPECT_EQ(recipe("--cfg=paper256 --batch=16").r1_gamma, 1);

  const Recipe cifar = recipe("--cfg=cifar", 32);
  EXPECT_EQ(cifar.pl_weight, 0);
  EXPECT_EQ(cifar.style_mixing_prob, 0);
  EXPECT_EQ(cifar.architecture.discriminator.blocks.topology, networks::Topology::kOrig);
  EXPECT_EQ(recipe("--cfg=cifarbaseline", 32).pl_weight, 2);
}

TEST(Options, AugmentationAndPrecisionFlagsMustAgree) {
  EXPECT_FALSE(recipe("--aug=noaug --initstrength=0").augment);
  EXPECT_FALSE(recipe("--aug=fixed --p=0.2").ada);
  EXPECT_EQ(recipe("--target=0.7").ada->target, 0.7);
  EXPECT_EQ(recipe("").architecture.generator.blocks.conv_clamp, 256);
  EXPECT_EQ(recipe("--fp32=1").architecture.discriminator.blocks.conv_clamp, std::nullopt);
  EXPECT_EQ(precision(no_flags(), true), "fp16");
  EXPECT_EQ(precision(flags_in("--fp32=1"), true), "fp32");
  for (const char* text :
       {"--aug=fixed", "--p=0.2", "--aug=noaug --augpipe=blit", "--aug=fixed --p=0 --target=0.5",
        "--initstrength=2", "--fp32=1 --precision=bf16", "--cbase=128"}) {
    EXPECT_THROW(recipe(text), UserError) << text;
  }
}

TEST(Options, FineTuningTakesTheModelsShapeAndAFasterAda) {
  const networks::Architecture source = settled("--cfg=paper512", 512).architecture;
  const Settings settings = settled("", 512, 1, source);
  EXPECT_EQ(settings.architecture, source);
  EXPECT_EQ(recipe_of(settings, 1).ada->kimg, 100);
  EXPECT_EQ(recipe_of(settings, 1).ema_rampup, std::nullopt);
  EXPECT_EQ(first_context(settings.flags()).topk_epoch_images, 10'000);
  EXPECT_EQ(first_context(settled("--kimg=200", 512, 1, source).flags()).topk_epoch_images, 2'000);
  EXPECT_THAT([&] { settled("--map-depth=2", 512, 1, source); },
              ThrowsMessage<UserError>(HasSubstr("which has 8")));
}

TEST(Options, ContinuingKeepsWhatWasDerivedButNotWhereItRan) {
  const Settings first = settled("--kimg=100 --gpus=2 --batch-gpu=4 --snap=3 --aug=fixed --p=0.3", 256, 2);
  const Settings longer = continued(first, "--kimg=900");
  EXPECT_EQ(longer.derived.given(), first.derived.given());
  EXPECT_EQ(longer.given.get<int64_t>("snap"), 3);
  EXPECT_EQ(split_of(recipe_of(longer, 1)), std::tuple(32, 16, 4));
  EXPECT_EQ(recipe_of(longer, 1).ema_rampup, 0.05);

  EXPECT_EQ(split_of(recipe_of(continued(first, "--batch=6"), 1)), std::tuple(6, 6, 3));
  EXPECT_TRUE(recipe_of(continued(first, "--aug=ada"), 1).ada);

  LoopContext context = first_context(first.flags());
  amend_context(context, first.flags(), continued(first, "--p=0.5 --kimg=900").flags());
  EXPECT_EQ(context.augment_p.item<double>(), 0.5);
  EXPECT_EQ(context.topk_epoch_images, 1000);
}

TEST(Options, AJobIsWhatIsTrainedAndNotHow) {
  const auto job = [](const char* text) { return job_of(flags_in(text)).given(); };
  EXPECT_EQ(job("--gamma=1"),
            job("--gamma=1.0 --seed=0 --data=b --gpus=3 --kimg=9 --snap=1 --mbstd-group=2"));
  EXPECT_NE(job("--gamma=1"), job("--gamma=1 --seed=1"));
  EXPECT_EQ(job("--resume=a"), job("--resume=a --resume-mode=continue"));
  EXPECT_NE(job("--resume=a"), job("--resume=a --resume-mode=finetune"));
  EXPECT_NE(job("--resume=a"), job("--resume=b"));
}

TEST(Options, EveryAdviceOnTheBatchWorks) {
  std::mt19937 random(1);
  int remedies = 0;
  int shrunk = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const int processes = 1 + static_cast<int>(random() % 8);
    std::string text = random() % 2 == 0 ? "" : "--cfg=paper256";
    if (random() % 4 > 0) text += concat(" --batch=", 1 + (random() % 96));
    if (random() % 2 > 0) text += concat(" --batch-gpu=", 1 + (random() % 16));
    if (random() % 2 > 0) text += concat(" --mbstd-group=", 1 + (random() % 8));
    Recipe fine;
    try {
      fine = recipe(text, 64, processes);
    } catch (const UserError& error) {
      std::istringstream lines(error.what());
      std::string line;
      std::getline(lines, line);
      ASSERT_FALSE(lines.eof()) << line;
      for (; std::getline(lines, line); ++remedies) {
        EXPECT_NO_THROW(recipe(text + line, 64, processes)) << line;
      }
      continue;
    }
    if (fine.batch_gpu == 1) continue;
    const std::string advice = less_memory_advice({fine.batch, processes, fine.batch_gpu, fine.mbstd_group});
    const Recipe smaller = recipe_of(continued(settled(text, 64, processes), advice, processes), processes);
    EXPECT_EQ(smaller.batch, fine.batch);
    EXPECT_LE(2 * smaller.batch_gpu, fine.batch_gpu) << text << advice;
    EXPECT_NO_THROW(recipe(text + " " + advice, 64, processes)) << text << advice;
    ++shrunk;
  }
  EXPECT_GT(remedies, 100);
  EXPECT_GT(shrunk, 100);
}

TEST(Options, AConfigFileLiesUnderTheCommandLine) {
  const testing::ScratchFolder scratch;
  const auto load = [&](const std::string& json) {
    io::write_file(scratch / "flags.json", json);
    return complete_flags(flags_in("--batch=4 --config=" + (scratch / "flags.json").string()));
  };
  EXPECT_EQ(
      load(R"({"batch": 8, "mirror": true, "batch_gpu": "2", "p": null, "resume": "noresume"})").given(),
      flags_in("--batch=4 --mirror=1 --batch-gpu=2").given());
  EXPECT_THAT([&] { load(R"({"gama": 1})"); },
              ThrowsMessage<UserError>(AllOf(HasSubstr("flags.json"), HasSubstr("--gamma?"))));
  for (const char* json : {"[]", R"({"gamma": [1]})", R"({"topk": 2})", R"({"config": "x"})"}) {
    EXPECT_THROW(load(json), UserError) << json;
  }
}

TEST(Options, APrintedCommandSurvivesAShell) {
  Flags flags = flags_in("--mirror=1 --cond=0");
  const std::string path = "it's a \"$(long)\" `path` * \\ é\n;";
  flags.set("data", path);
  const std::string command = command_text("printf", flags).insert(6, " '<%s>'");
  EXPECT_EQ(testing::run({{"sh", "-c", command}}).output, "<--data=" + path + "><--cond=false><--mirror>");
}

}  // namespace
}  // namespace topgan::training
