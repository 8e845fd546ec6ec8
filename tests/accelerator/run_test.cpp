// Whole runs on the stand-in accelerator: the loader, the loop, logs, grids, snapshots and --resume.
#include "inference/device.h"
#include "io/files.h"
#include "tests/accelerator/kernel_scope.h"
#include "tests/metrics/tiny_networks.h"
#include "tests/support/tensors.h"
#include "tests/tools/train_fixture.h"
#include "tools/cli/command.h"
#include "training/options/flags_json.h"
#include "training/options/train_flags.h"
#include "training/run/planner.h"
#include "training/worker.h"

namespace topgan::testing {
namespace {

class RunOnStandIn : public TrainTest {
 protected:
  // Does in this process what `train` has a worker do.
  Activity carry_out(const Words& more) const {
    Words words = {"--data=" + (scratch / "data").string(),
                   "--outdir=" + (scratch / "runs").string(),
                   "--cbase=64",
                   "--cmax=8",
                   "--map-depth=1",
                   "--batch=8",
                   "--cond",
                   "--mirror",
                   "--topk=0.9",
                   "--topk-epoch-kimg=0.016",
                   "--initstrength=0.5",
                   "--precision=fp16",
                   "--metrics=none"};
    words.insert(words.end(), more.begin(), more.end());
    const tools::Command command{.flags = training::train_flags()};
    training::Console console;
    const Flags typed = tools::parse_arguments(command, words);
    training::Planner planner(typed, training::complete_flags(typed), {}, "train", console);
    const training::Plan plan = planner.prepare(false).value();

    launch::Communicator alone;
    take_activity();
    EXPECT_EQ(training::carry_out(plan, alone, stand_in()), 0);
    return take_activity();
  }

  KernelScope kernels;
};

TEST_F(RunOnStandIn, ContinuesFromASnapshotBitForBit) {
  carry_out({"--tick=0.024", "--kimg=0.064"});
  carry_out({"--tick=0.024", "--kimg=0.024"});
  carry_out({"--tick=0.024", "--kimg=0.064", "--resume=" + last_snapshot(run_folder(1)).string()});
  EXPECT_EQ(saved_images(run_folder(2)).back(), 64);
  EXPECT_TRUE(have_same_state(last_snapshot(run_folder(0)), last_snapshot(run_folder(2))));
}

TEST_F(RunOnStandIn, GoesOnWithTheReferenceWhenAKernelIsWrong) {
  const ImplementationScope restored(ops::Implementation::kFast);
  carry_out({"--kimg=0.016"});
  EXPECT_EQ(ops::implementation(), ops::Implementation::kFast);
  carry_out({"--kimg=0.016", "--ops=reference"});

  ops::Kernels faulty = ops::kernels_for(at::kCPU);
  faulty.upfirdn2d = [](const ops::Upfirdn2d& args, ops::Stream stream) {
    ops::Upfirdn2d shifted = args;
    shifted.horizontal.pad += args.type == ops::Type::kFloat16 ? 1 : 0;
    ops::kernels_for(at::kCPU).upfirdn2d(shifted, stream);
  };
  const KernelScope planted(faulty);
  ops::set_implementation(ops::Implementation::kFast);
  carry_out({"--kimg=0.016"});
  EXPECT_THAT(io::read_file(run_folder(2) / "log.txt"),
              ::testing::HasSubstr(concat("on ", stand_in(), ", the kernel upfirdn2d in Half is off")));
  EXPECT_TRUE(have_same_state(last_snapshot(run_folder(1)), last_snapshot(run_folder(2))));

  // So do the tools.
  ops::set_implementation(ops::Implementation::kFast);
  inference::prepare_device({.device = stand_in(), .half = at::kHalf});
  EXPECT_EQ(ops::implementation(), ops::Implementation::kReference);
}

TEST_F(RunOnStandIn, ComputesEveryKindOfScore) {
  write_tiny_dinov2(scratch / "dinov2");
  write_tiny_detector(scratch / "detector.pt");
  const std::string names = "fd_pixels_70,fd_dinov2_70,kid20,pr70,is70,ppl_zfull_10";
  carry_out({"--kimg=0.016", "--metrics=" + names, "--dinov2=" + (scratch / "dinov2").string(),
             "--detector=" + (scratch / "detector.pt").string(),
             "--cache-dir=" + (scratch / "cache").string()});
  for (const metrics::Metric& metric : metrics::parse_metrics(names)) {
    EXPECT_THAT(scores_in(run_folder(), metric.name, metric.keys()[0]), ::testing::SizeIs(1)) << metric.name;
  }
}

// The longer run has one whole period of the regularisers more, within the same tick.
TEST_F(RunOnStandIn, WaitsForTheDeviceOnlyAtTicksAndSaves) {
  const Activity shorter = carry_out({"--tick=1", "--kimg=0.016"});
  const Activity longer = carry_out({"--tick=1", "--kimg=0.144"});
  EXPECT_GT(total(shorter.waits), 0);
  EXPECT_GT(total(longer.operations), total(shorter.operations));
  EXPECT_EQ(longer.waits, shorter.waits);
}

}  // namespace
}  // namespace topgan::testing
