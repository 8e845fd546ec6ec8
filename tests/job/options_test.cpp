#include <gmock/gmock.h>

#include <random>

#include "io/files.h"
#include "job/options/hyperparameters.h"
#include "job/options/presets.h"
#include "job/options/train_flags.h"
#include "tests/job/typed_settings.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "training/batch_split.h"
#include "training/losses/adversarial_loss.h"

namespace topgan::job {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using training::GpuRoom;

Settings settled(const std::string& text, int64_t resolution = 256, int processes = 1,
                 const std::optional<networks::Architecture>& fine_tuned = std::nullopt) {
  Settings settings = new_settings(flags_in("--data=x " + text), fine_tuned);
  complete_settings(settings, {{resolution}}, {.processes = processes}, /*continues=*/false);
  return settings;
}

training::Hyperparameters hparams(const std::string& text, int64_t resolution = 256, int processes = 1) {
  return hyperparameters_of(settled(text, resolution, processes), processes);
}

Settings on_gpu(const std::string& text, bool has_tf32 = true, const std::optional<Settings>& earlier = {}) {
  Settings settings = earlier ? continued_settings(flags_in(text), nlohmann::json(*earlier).get<Settings>())
                              : new_settings(flags_in("--data=x " + text), std::nullopt);
  complete_settings(settings, {{1024}}, {.gpus = 1, .gpu = {.has_tf32 = has_tf32}}, earlier.has_value());
  return settings;
}

TEST(ResearchFlags, ReachTheTrainerAndDefaultToThePresets) {
  const auto values = [](const training::Hyperparameters& given) {
    const networks::GeneratorSpec& generator = given.architecture.generator;
    return fmt::format("{} {} {} {} {} {} {} {} {} {}", given.g_learning_rate, given.d_learning_rate,
                       given.beta2, given.g_reg_interval, given.d_reg_interval, given.pl_weight,
                       given.style_mixing_prob, given.ada.value().kimg, generator.z_dim, generator.w_dim);
  };
  EXPECT_EQ(values(hparams("")), "0.0025 0.0025 0.99 4 16 2 0.9 500 512 512");
  EXPECT_EQ(values(hparams("--cfg=cifar --lrate=0.5 --dlr=0.25 --mixing=0.5")),
            "0.5 0.25 0.99 4 16 0 0.5 500 512 512");
  EXPECT_EQ(values(hparams("--glr=1 --beta2=0.5 --g-reg-interval=2 --d-reg-interval=3 --pl-weight=4 "
                           "--ada-kimg=5 --z-dim=6 --w-dim=7")),
            "1 0.0025 0.5 2 3 4 0.9 5 6 7");
  EXPECT_THAT([] { continued(settled(""), "--z-dim=64"); },
              ThrowsMessage<UserError>(HasSubstr("--z-dim=64 contradicts")));
  EXPECT_THAT([] { settled("--aug=noaug --ada-kimg=5"); }, ThrowsMessage<UserError>(HasSubstr("no meaning")));
}

TEST(SmallDataPreset, KeepsItsBatchOnAnyGpusAndGivesWayToFlags) {
  const Settings tuned = settled("--cfg=small-data", 32, 2, settled("", 32).architecture);
  const training::Hyperparameters given = hyperparameters_of(tuned, 2);
  EXPECT_EQ(fmt::format("{} {} {:g} {}", given.batch, given.g_learning_rate, given.r1_gamma,
                        given.ema_rampup.value()),
            "8 0.004 0.1024 0.05");
  EXPECT_TRUE(given.is_vision_aided);
  EXPECT_EQ(tuned.flags()[kFlag.metrics], "kd_resnet_500,mem_pixels");
  const Settings plain = settled("--cfg=small-data --vision-aided=0");
  EXPECT_FALSE(plain.flags()[kFlag.vision_aided] ||
               continued(plain, "--cfg=small-data").flags()[kFlag.vision_aided]);
  const Settings switched = continued(settled("--tick=3"), "--cfg=small-data");
  EXPECT_TRUE(switched.flags()[kFlag.vision_aided] && switched.flags()[kFlag.tick_kimg] == 3);
  const Settings back = continued(switched, "--cfg=auto");
  EXPECT_TRUE(!back.flags()[kFlag.vision_aided] && !back.flags()[kFlag.metrics] &&
              back.flags()[kFlag.tick_kimg] == 3);
  const auto job = [](const std::string& more) {
    return job_of(flags_in("--cfg=small-data " + more)).given();
  };
  EXPECT_EQ(job(""), job("--vision-aided=1"));
  EXPECT_NE(job(""), job("--vision-aided=0"));
}

TEST(Tf32, IsForNewRunsInHalfPrecisionOnCardsThatHaveIt) {
  const auto uses_it = [](const Settings& settings) { return settings.flags()[kFlag.allow_tf32]; };
  EXPECT_TRUE(uses_it(on_gpu("")));
  EXPECT_TRUE(uses_it(on_gpu("--precision=bf16")));
  EXPECT_TRUE(uses_it(on_gpu("--fp32=1 --allow-tf32=1")));
  for (const char* flags : {"--allow-tf32=false", "--fp32=1", "--precision=fp32"}) {
    EXPECT_FALSE(uses_it(on_gpu(flags))) << flags;
    EXPECT_FALSE(uses_it(on_gpu(flags, true, on_gpu("")))) << flags;
  }
  EXPECT_FALSE(uses_it(on_gpu("", false)));
  EXPECT_FALSE(uses_it(settled("--precision=bf16")));

  EXPECT_TRUE(uses_it(on_gpu("", true, on_gpu(""))));
  EXPECT_TRUE(uses_it(on_gpu("", true, continued(on_gpu(""), ""))));
  EXPECT_FALSE(uses_it(on_gpu("", true, on_gpu("", false))));
  EXPECT_FALSE(uses_it(on_gpu("", true, on_gpu("--allow-tf32=false"))));
}

TEST(HalfPrecision, StartsAt32PixelsInNewRunsOnCardsWithoutTf32) {
  const auto blocks = [](const Settings& settings) {
    return std::pair(settings.architecture.generator.convolutions.half_resolutions,
                     settings.architecture.discriminator.convolutions.half_resolutions);
  };
  EXPECT_THAT(blocks(on_gpu("", false)), ::testing::Pair(6, 6));
  EXPECT_THAT(blocks(on_gpu("", true)), ::testing::Pair(4, 4));
  EXPECT_THAT(blocks(on_gpu("", false, on_gpu("", true))), ::testing::Pair(4, 4));
  EXPECT_THAT(blocks(on_gpu("", true, on_gpu("", false))), ::testing::Pair(6, 6));
  EXPECT_THAT(blocks(on_gpu("--fp32=1", false)), ::testing::Pair(0, 0));
}

TEST(MicroBatches, FitTheCard) {
  const auto chosen = [](const Settings& settings, double gigabytes, int processes = 1) {
    return hyperparameters_of(settings, processes, {gigabytes * 1e9}).batch_gpu;
  };
  const Settings settings = on_gpu("--cfg=paper1024");
  EXPECT_EQ(chosen(settings, 85), 16);  // With 32, a tensor would have 2³¹ elements.
  EXPECT_EQ(chosen(settings, 85, 4), 8);
  EXPECT_EQ(chosen(settings, 42), 16);
  EXPECT_EQ(chosen(settings, 25), 16);
  EXPECT_EQ(chosen(settings, 20), 8);
  EXPECT_EQ(chosen(settings, 12), 4);
  EXPECT_EQ(chosen(settings, 1), 4);  // A group can't be cut.
  EXPECT_EQ(chosen(on_gpu("--cfg=paper1024 --fp32=1"), 25), 8);
  EXPECT_EQ(chosen(on_gpu("--batch=32"), 12), 4);
  EXPECT_EQ(chosen(on_gpu("--batch=32 --batch-gpu=16"), 12), 16);
  EXPECT_EQ(chosen(on_gpu("", true, settings), 42), 16);
}

TEST(MicroBatches, LeaveRoomForTheFrozenNetwork) {
  const Settings settings = on_gpu("--cfg=paper1024 --vision-aided=1");
  EXPECT_EQ(hyperparameters_of(settings, 1, {18e9}).batch_gpu, 8);
  EXPECT_EQ(hyperparameters_of(settings, 1, {.bytes = 18e9, .backbone_bytes = 4.5e9}).batch_gpu, 4);
}

TEST(MicroBatches, ThatDoNotFitAreRefusedWithAdviceThatDoes) {
  const auto refusal = [](const std::string& flags, double gigabytes) -> std::string {
    const Settings settings = on_gpu("--cfg=paper1024 " + flags);
    const GpuRoom room{gigabytes * 1e9};
    try {
      training::GpuMemory(hyperparameters_of(settings, 1, room), gpu_computation_of(settings.flags(), 1),
                          room)
          .check();
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  };
  EXPECT_EQ(refusal("", 8.4), "");
  EXPECT_THAT(refusal("--cuda-graphs=1", 8.4), HasSubstr("Without --cuda-graphs"));
  EXPECT_THAT(refusal("--batch-gpu=32", 16), HasSubstr("has 16.0 GB. Add --batch-gpu=8 to"));
  EXPECT_THAT(refusal("", 7), HasSubstr("Add --batch-gpu=2 --mbstd-group=2 "));
  EXPECT_EQ(refusal("--batch-gpu=2 --mbstd-group=2", 7), "");
  EXPECT_THAT(refusal("", 4), HasSubstr("a larger GPU"));
}

auto split_of(const training::Hyperparameters& hparams) {
  return std::tuple(hparams.batch, hparams.batch_gpu, hparams.mbstd_group);
}

TEST(Options, WhatIsFarBeyondTheMemoryIsRefusedWithAdviceThatFits) {
  const auto refusal = [](const std::string& flags, bool on_gpu = false) -> std::string {
    try {
      check_host_memory(hparams(flags, 1024), {.on_gpu = on_gpu, .bytes = 16e9});
      return "";
    } catch (const Error& error) {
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
  const training::Hyperparameters small = hparams("--cfg=auto", 256, 2);
  EXPECT_EQ(split_of(small), std::tuple(32, 16, 4));
  EXPECT_DOUBLE_EQ(small.r1_gamma, 0.4096);
  EXPECT_EQ(small.ema_kimg, 10);
  EXPECT_EQ(small.ema_rampup, 0.05);
  EXPECT_EQ(small.g_learning_rate, 0.0025);
  EXPECT_EQ(small.architecture.generator.mapping.layers, 2);
  EXPECT_EQ(small.architecture.discriminator.convolutions.channel_base, 16384);

  const training::Hyperparameters large = hparams("--cfg=auto", 1024, 8);
  EXPECT_EQ(split_of(large), std::tuple(32, 4, 4));
  EXPECT_EQ(large.g_learning_rate, 0.002);
  EXPECT_EQ(large.architecture.generator.convolutions.channel_base, 32768);

  EXPECT_EQ(split_of(hparams("--cfg=auto", 32, 3)), std::tuple(60, 20, 4));
  for (int64_t resolution = 4; resolution <= 8192; resolution *= 2) {
    for (int processes = 1; processes <= 40; ++processes)
      EXPECT_NO_THROW(hparams("--cfg=auto", resolution, processes));
  }
}

TEST(Options, WithoutAPresetTheProcessesChangeNoSetting) {
  for (int64_t resolution = 4; resolution <= 8192; resolution *= 2) {
    const Settings alone = settled("", resolution, 1);
    EXPECT_EQ(alone.flags()[kFlag.batch], 32);
    EXPECT_EQ(alone.flags()[kFlag.mbstd_group], 4);
    for (int processes = 2; processes <= 8; ++processes) {
      EXPECT_EQ(nlohmann::json(settled("", resolution, processes)), nlohmann::json(alone));
      EXPECT_NO_THROW(hyperparameters_of(alone, processes));
    }
  }
  EXPECT_EQ(split_of(hparams("", 32, 3)), std::tuple(32, 12, 4));
  EXPECT_THAT([] { hparams("", 256, 9); }, ::testing::ThrowsMessage<UserError>(HasSubstr("\n  --batch=36 ")));
}

TEST(Options, WithABatchTheProcessesChangeOnlyTheMicroBatch) {
  const Settings alone = settled("--batch=24", 256, 1);
  EXPECT_EQ(nlohmann::json(alone), nlohmann::json(settled("--batch=24", 256, 3)));
  EXPECT_DOUBLE_EQ(hyperparameters_of(alone, 1).r1_gamma, 0.0002 * 256 * 256 / 24);
  EXPECT_EQ(split_of(hyperparameters_of(alone, 3)), std::tuple(24, 8, 4));
  EXPECT_EQ(split_of(hparams("--batch=6")), std::tuple(6, 6, 3));
}

TEST(Options, APresetKeepsItsBatchOnFewerProcesses) {
  for (const std::string_view name : preset_names())
    EXPECT_NO_THROW(hparams(fmt::format("--cfg={}", name))) << name;
  EXPECT_EQ(split_of(hparams("--cfg=paper256", 256, 2)), std::tuple(64, 8, 8));
  EXPECT_EQ(hparams("--cfg=paper256 --batch=16").r1_gamma, 1);

  const training::Hyperparameters cifar = hparams("--cfg=cifar", 32);
  EXPECT_EQ(cifar.pl_weight, 0);
  EXPECT_EQ(cifar.style_mixing_prob, 0);
  EXPECT_EQ(cifar.architecture.discriminator.topology, networks::stylegan2::Topology::kOrig);
  EXPECT_EQ(hparams("--cfg=cifarbaseline", 32).pl_weight, 2);
}

TEST(Options, AugmentationAndPrecisionFlagsMustAgree) {
  EXPECT_FALSE(hparams("--aug=noaug --initstrength=0").augment);
  EXPECT_FALSE(hparams("--aug=fixed --p=0.2").ada);
  EXPECT_EQ(hparams("--target=0.7").ada->target, 0.7);
  EXPECT_EQ(hparams("").architecture.generator.convolutions.conv_clamp, 256);
  EXPECT_EQ(hparams("--fp32=1").architecture.discriminator.convolutions.conv_clamp, std::nullopt);
  EXPECT_EQ(precision(no_flags(), true), "fp16");
  EXPECT_EQ(precision(flags_in("--fp32=1"), true), "fp32");
  for (const char* text :
       {"--aug=fixed", "--p=0.2", "--aug=noaug --augpipe=blit", "--aug=fixed --p=0 --target=0.5",
        "--initstrength=2", "--fp32=1 --precision=bf16", "--cbase=128"}) {
    EXPECT_THROW(hparams(text), UserError) << text;
  }
}

TEST(Options, FineTuningTakesTheModelsShapeAndAFasterAda) {
  const networks::Architecture source = settled("--cfg=paper512", 512).architecture;
  const Settings settings = settled("", 512, 1, source);
  EXPECT_EQ(settings.architecture, source);
  EXPECT_EQ(hyperparameters_of(settings, 1).ada->kimg, 100);
  EXPECT_EQ(hyperparameters_of(settings, 1).ema_rampup, std::nullopt);
  EXPECT_EQ(first_context(by_default("", 500, 512, 1, source).flags()).topk_epoch_images, 10'000);
  EXPECT_EQ(settings.flags()[kFlag.topk_epoch_kimg], settings.flags()[kFlag.total_kimg] / 100) << "on a CPU";
  EXPECT_EQ(first_context(settled("--kimg=200", 512, 1, source).flags()).topk_epoch_images, 2'000);
  EXPECT_THAT([&] { settled("--map-depth=2", 512, 1, source); },
              ThrowsMessage<UserError>(HasSubstr("which has 8")));
}

TEST(Options, ContinuingKeepsWhatWasDerivedButNotWhereItRan) {
  const Settings first = settled("--kimg=100 --gpus=2 --batch-gpu=4 --snap=3 --aug=fixed --p=0.3", 256, 2);
  const Settings longer = continued(first, "--kimg=900");
  EXPECT_EQ(longer.derived.given(), first.derived.given());
  EXPECT_EQ(longer.flags()[kFlag.snapshot_ticks], 3);
  EXPECT_EQ(split_of(hyperparameters_of(longer, 1)), std::tuple(32, 16, 4));
  EXPECT_EQ(hyperparameters_of(longer, 1).ema_rampup, 0.05);

  EXPECT_EQ(split_of(hyperparameters_of(continued(first, "--batch=6"), 1)), std::tuple(6, 6, 3));
  EXPECT_TRUE(hyperparameters_of(continued(first, "--aug=ada"), 1).ada);

  training::LoopContext context = first_context(first.flags());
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
    if (random() % 4 > 0) text += fmt::format(" --batch={}", 1 + (random() % 96));
    if (random() % 2 > 0) text += fmt::format(" --batch-gpu={}", 1 + (random() % 16));
    if (random() % 2 > 0) text += fmt::format(" --mbstd-group={}", 1 + (random() % 8));
    training::Hyperparameters fine;
    try {
      fine = hparams(text, 64, processes);
    } catch (const Error& error) {
      std::istringstream lines(error.what());
      std::string line;
      std::getline(lines, line);
      ASSERT_FALSE(lines.eof()) << line;
      for (; std::getline(lines, line); ++remedies) {
        EXPECT_NO_THROW(hparams(text + line, 64, processes)) << line;
      }
      continue;
    }
    if (fine.batch_gpu == 1) continue;
    const std::string advice =
        training::less_memory_advice({fine.batch, processes, fine.batch_gpu, fine.mbstd_group});
    const training::Hyperparameters smaller =
        hyperparameters_of(continued(settled(text, 64, processes), advice, processes), processes);
    EXPECT_EQ(smaller.batch, fine.batch);
    EXPECT_LE(2 * smaller.batch_gpu, fine.batch_gpu) << text << advice;
    EXPECT_NO_THROW(hparams(text + " " + advice, 64, processes)) << text << advice;
    ++shrunk;
  }
  EXPECT_GT(remedies, 100);
  EXPECT_GT(shrunk, 100);
}

TEST(Options, EveryFlagHasANameOfItsOwnAndIsStoredAsItWasRead) {
  EXPECT_EQ(kFlag.roles.size(), kFlag.all.size());
  for (const Flag& flag : kFlag.all) {
    const auto* choice = std::get_if<Flag::Choice>(&flag.type);
    const std::map<std::string, std::string> refusing_one = {{"resolution", "4"}, {"beta2", "0.5"}};
    std::string text = refusing_one.contains(flag.name) ? refusing_one.at(flag.name) : "1";
    if (choice != nullptr) text = choice->names.back();
    const Flags flags = flags_in(fmt::format("--{}={}", flag.name, text));
    EXPECT_TRUE(flags.is_given(flag.name));
    EXPECT_EQ(flags_from_json(flags_to_json(flags)).given(), flags.given()) << flag.name;
  }
}

TEST(Options, Stylegan3HasItsAuthorsRecipe) {
  const auto values = [](const training::Hyperparameters& given) {
    const networks::Architecture& networks = given.architecture;
    return fmt::format("{} {} {} {} {} {} {} {} {} {}/{} {}/{}", given.g_learning_rate, given.d_learning_rate,
                       given.g_reg_interval, given.r1_gamma, given.ema_kimg, given.pl_weight,
                       given.style_mixing_prob, networks.generator.w_avg_beta,
                       networks.generator.mapping.layers, networks.generator.convolutions.channel_max,
                       networks.discriminator.convolutions.channel_max, given.blur.sigma, given.blur.kimg);
  };
  EXPECT_EQ(values(hparams("--cfg=stylegan3-t")), "0.0025 0.002 1 2 10 0 0 0.998 2 512/512 0/1");
  EXPECT_EQ(values(hparams("--cfg=stylegan3-r --batch=16 --cmax=64 --lrate=0.5", 1024)),
            "0.5 0.5 1 64 5 0 0 0.998 2 128/64 10/100");
  const Settings r = settled("--cfg=stylegan3-r --aug=fixed --cbase=16384 --desc=x");
  EXPECT_EQ(r.flags()[kFlag.fixed_p], 0.2);
  EXPECT_DOUBLE_EQ(std::get<networks::stylegan3::SynthesisSpec>(r.architecture.synthesis).magnitude_ema_beta,
                   0.9988915792636801);
  EXPECT_FALSE(continued(r, "--aug=ada --cbase=16384").flags()[kFlag.fixed_p]);
  EXPECT_EQ(hyperparameters_of(continued(r, "--kimg=9 --batch=64"), 1).blur.kimg, 200);

  EXPECT_EQ(hparams("--cfg=stylegan3-r --kimg=60").blur.kimg, 10);
  const Flags demo = preset_of(flags_in("--cfg=stylegan3-r"), {32}, 1, /*fine_tunes=*/false);
  EXPECT_EQ(demo[kFlag.blur_kimg], 50.0 / 6);
  EXPECT_FALSE(demo[kFlag.d_learning_rate]) << "the demo's rate is for both networks";

  // A model brings its recipe, without the blur.
  EXPECT_EQ(values(hyperparameters_of(settled("", 256, 1, r.architecture), 1)),
            "0.0025 0.002 1 2 10 0 0 0.998 2 1024/512 0/1");
  EXPECT_EQ(hyperparameters_of(settled("--cfg=small-data", 256, 1, r.architecture), 1).pl_weight, 0);
  EXPECT_THAT([&] { settled("--cfg=stylegan3-t", 256, 1, r.architecture); },
              ThrowsMessage<UserError>(HasSubstr("which is a stylegan3-r")));
  EXPECT_THAT([] { settled("--cfg=stylegan3-t", 384); },
              ThrowsMessage<UserError>(HasSubstr("a power of two")));
}

TEST(Options, NoBatchGetsGroupsOfOneUnasked) {
  for (const auto& [batch, group] : {std::pair(1, 1), {2, 2}, {5, 5}, {6, 3}, {7, 7}, {25, 5}, {32, 4}})
    EXPECT_EQ(hparams(fmt::format("--batch={}", batch)).mbstd_group, group) << batch;
  EXPECT_EQ(hparams("--batch=5 --mbstd-group=1").mbstd_group, 1);
}

TEST(Options, ADecayKeepsItsLengthWhenTheRunIsExtended) {
  const Settings first = settled("--lrate-decay=0.25 --gamma-decay=0.1 --kimg=100");
  const training::Hyperparameters longer = hyperparameters_of(continued(first, "--kimg=400"), 1);
  EXPECT_DOUBLE_EQ(longer.learning_rate_decay.at(50'000), 0.625);
  EXPECT_DOUBLE_EQ(longer.gamma_decay.at(100'000), 0.1);
  EXPECT_DOUBLE_EQ(hparams("--lrate-decay=0.5 --decay-kimg=2").learning_rate_decay.at(1000), 0.75);
  EXPECT_EQ(hparams("").learning_rate_decay.at(50'000), 1);
}

// So that it shares a table's row with today's runs, and another preset replaces all of its own.
TEST(Options, AReleasedRunGetsItsPresetsValuesAsTodaysDo) {
  for (const std::string preset : {"auto", "small-data", "stylegan2", "cifar", "cifarbaseline"}) {
    for (const bool fine_tunes : {false, true}) {
      const Settings today = settled("--cfg=" + preset, 32, 1,
                                     fine_tunes ? std::optional(settled("", 32).architecture) : std::nullopt);
      nlohmann::json released = today;
      released.erase("version");
      for (const char* implied : {"pl-weight", "mixing", "ada-kimg", "ema-rampup"})
        released["derived"].erase(implied);
      for (const char* as_typed : {"vision-aided", "tick", "metrics", "metrics-snap"}) {
        if (preset == "small-data") released["options"][as_typed] = released["derived"][as_typed];
        released["derived"].erase(as_typed);
      }
      const auto migrated = released.get<Settings>();
      EXPECT_EQ(migrated.given.given(), today.given.given()) << preset;
      EXPECT_EQ(migrated.derived.given(), today.derived.given()) << preset;
    }
  }
}

TEST(Options, APresetIsNoMoreThanItsFlags) {
  const training::Hyperparameters typed =
      hparams("--cfg=cifarbaseline --map-depth=2 --pl-weight=0 --mixing=0 --d-topology=orig", 32);
  const training::Hyperparameters preset = hparams("--cfg=cifar", 32);
  EXPECT_EQ(typed.architecture, preset.architecture);
  EXPECT_EQ(std::pair(typed.pl_weight, typed.style_mixing_prob),
            std::pair(preset.pl_weight, preset.style_mixing_prob));
  EXPECT_EQ(hparams("--ema-rampup=0").ema_rampup, std::nullopt);
  EXPECT_EQ(hparams("--cfg=paper256 --ema-rampup=0.1").ema_rampup, 0.1);
  EXPECT_THAT([] { continued(settled(""), "--d-topology=skip"); },
              ThrowsMessage<UserError>(HasSubstr("which has resnet")));
}

TEST(Options, TheLossAndTheSelectionReachTheTrainerAndAreKeptByAContinuedRun) {
  EXPECT_EQ(hparams("").loss.generator, training::kLogisticLoss.generator);
  EXPECT_EQ(hparams("--topk=0.9").topk.selection, training::TopkSelection::kTop);
  EXPECT_EQ(hparams("--topk=0.9 --topk-select=random").topk.selection, training::TopkSelection::kRandom);

  const Settings first = settled("--loss=hinge --topk=0.9 --topk-select=bottom");
  const training::Hyperparameters later = hyperparameters_of(continued(first, "--kimg=9"), 1);
  EXPECT_EQ(later.loss.generator, training::kHingeLoss.generator);
  EXPECT_EQ(later.topk.selection, training::TopkSelection::kBottom);
  EXPECT_THAT(differences(settled("--topk=0.9").job, first.job),
              ::testing::ElementsAre("--loss: logistic -> hinge", "--topk-select: top -> bottom"));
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
  flags.set_value(kFlag.data, path);
  const std::string command = command_text("printf", flags).insert(6, " '<%s>'");
  EXPECT_EQ(testing::run({{"sh", "-c", command}}).output, "<--data=" + path + "><--cond=false><--mirror>");
}

}  // namespace
}  // namespace topgan::job
