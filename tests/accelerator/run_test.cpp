// Whole runs on the stand-in accelerator: the loader, the loop, logs, grids, snapshots and --resume.
#include "base/errors.h"
#include "bench/stand_in/kernel_scope.h"
#include "inference/sampler.h"
#include "io/files.h"
#include "job/options/flags_json.h"
#include "job/options/train_flags.h"
#include "job/planner.h"
#include "job/worker.h"
#include "ops/self_check.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/support/tensors.h"
#include "tests/tools/train_fixture.h"
#include "tools/cli/command.h"

namespace topgan::testing {
namespace {

using bench::Activity;
using bench::KernelScope;
using bench::stand_in;
using bench::take_activity;
using bench::total;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;
using ::testing::ThrowsMessage;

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
    const tools::Command command{.flags = job::train_flags()};
    job::Console console;
    const job::TrainFlags typed(tools::parse_arguments(command, words));
    job::Planner planner(typed, job::complete_flags(typed), placement, "train", console);
    const job::Plan plan = planner.prepare(false).value();

    launch::SingleProcess alone;
    take_activity();
    EXPECT_EQ(job::carry_out(plan, alone, stand_in()), 0);
    return take_activity();
  }

  KernelScope kernels;
  launch::Placement placement;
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

  ops::Backend faulty = ops::backend_for(at::kCPU);
  faulty.upfirdn2d = [](const ops::Upfirdn2d& args, ops::Stream stream) {
    ops::Upfirdn2d shifted = args;
    shifted.horizontal.pad += args.type == ops::Type::kFloat16 ? 1 : 0;
    ops::backend_for(at::kCPU).upfirdn2d(shifted, stream);
  };
  const KernelScope planted(faulty);
  ops::set_implementation(ops::Implementation::kFast);
  carry_out({"--kimg=0.016"});
  EXPECT_THAT(io::read_file(run_folder(2) / "log.txt"),
              HasSubstr(fmt::format("on {}, the kernel upfirdn2d in Half is off", stand_in().str())));
  EXPECT_TRUE(have_same_state(last_snapshot(run_folder(1)), last_snapshot(run_folder(2))));
  EXPECT_THAT(io::read_file(run_folder(0) / "log.txt"), HasSubstr("\nKernels:      fast (cuda) on "));
  EXPECT_THAT(io::read_file(run_folder(2) / "log.txt"), HasSubstr("\nKernels:      reference ("));

  // So do the tools.
  ops::set_implementation(ops::Implementation::kFast);
  inference::prepare_device({.device = stand_in(), .half = at::kHalf});
  EXPECT_EQ(ops::implementation(), ops::Implementation::kReference);
}

TEST_F(RunOnStandIn, UsesTf32ButChecksTheKernelsWithoutIt) {
  placement = {.gpus = 1, .gpu = {.memory_bytes = 8e9, .has_tf32 = true}};
  EXPECT_THAT(carry_out({"--kimg=0.008"}).flops, Contains(Key("tf32")));
  EXPECT_THAT(io::read_file(run_folder(0) / "log.txt"), HasSubstr("fp16, with TF32 in the float32 layers\n"));

  EXPECT_THAT(ops::check_kernels(stand_in(), at::kHalf), ::testing::IsEmpty());
  EXPECT_THAT(take_activity().flops, AllOf(Contains(Key("float32")), Not(Contains(Key("tf32")))));
  EXPECT_TRUE(at::globalContext().allowTF32CuBLAS() && at::globalContext().allowTF32CuDNN());

  EXPECT_THAT(carry_out({"--kimg=0.008", "--allow-tf32=false"}).flops, Not(Contains(Key("tf32"))));
  EXPECT_THAT(io::read_file(run_folder(1) / "log.txt"), HasSubstr("fp16, without TF32\n"));
}

TEST_F(RunOnStandIn, FitsTheCardAgainWhenItFallsBackToTheReference) {
  const ImplementationScope restored(ops::Implementation::kFast);
  ops::Backend faulty = ops::backend_for(at::kCPU);
  faulty.warp = [](const ops::Warp& /*args*/, ops::Stream /*stream*/) {
    throw std::runtime_error("planted");
  };
  const KernelScope planted(faulty);
  placement = {.gpus = 1, .gpu = {.memory_bytes = 1.501e9}};
  carry_out({"--kimg=0.008", "--resolution=8"});
  EXPECT_THAT(io::read_file(run_folder() / "log.txt"),
              AllOf(HasSubstr("in micro-batches of 8"), HasSubstr("micro-batch size is now 4")));
}

// Kernels whose FIR fails with this message, on images that have `samples` samples.
ops::Backend failing_kernels(const char* message, int64_t samples) {
  static std::pair<const char*, int64_t> failure;
  failure = {message, samples};
  ops::Backend kernels = ops::backend_for(at::kCPU);
  kernels.upfirdn2d = [](const ops::Upfirdn2d& args, ops::Stream stream) {
    TORCH_CHECK(args.samples != failure.second, failure.first);
    ops::backend_for(at::kCPU).upfirdn2d(args, stream);
  };
  return kernels;
}

constexpr int64_t kSelfCheckSamples = 2;
constexpr int64_t kTrainingSamples = 8;

TEST_F(RunOnStandIn, BlamesNoKernelForAFullOrBusyCard) {
  for (const auto& [message, diagnosis] :
       {std::pair("CUDA error: out of memory", " is full"),
        {"a CUDA kernel did not start: out of memory", " is full"},
        {"CUDA error: CUDA-capable device(s) is/are busy or unavailable", " is busy"}}) {
    const ops::Backend failing = failing_kernels(message, kSelfCheckSamples);
    const KernelScope planted(failing);
    const auto refuses = ThrowsMessage<UserError>(AllOf(HasSubstr(diagnosis), HasSubstr("nvidia-smi")));
    EXPECT_THAT([&] { carry_out({"--kimg=0.008"}); }, refuses);
    EXPECT_THAT([] { inference::prepare_device({.device = stand_in()}); }, refuses);
    EXPECT_EQ(ops::implementation(), ops::Implementation::kFast);
  }
}

TEST_F(RunOnStandIn, AdvisesSmallerMicroBatchesWhenALibraryFindsNoMemory) {
  for (const auto& [message, diagnosis] :
       {std::pair("CUDA out of memory. Tried to allocate 2.00 GiB.", "0 ran out of memory"),
        {"FIND was unable to find an engine to execute this computation", "unable to find an engine"},
        {"CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
         "CUBLAS_STATUS_ALLOC_FAILED"}}) {
    const ops::Backend failing = failing_kernels(message, kTrainingSamples);
    const KernelScope planted(failing);
    EXPECT_THAT([&] { carry_out({"--kimg=0.008"}); },
                ThrowsMessage<UserError>(AllOf(HasSubstr(diagnosis), HasSubstr("--batch-gpu=4"))));
  }
  const ops::Backend failing = failing_kernels("CUDA error: misaligned address", kTrainingSamples);
  const KernelScope planted(failing);
  EXPECT_THROW(carry_out({"--kimg=0.008"}), c10::Error);
}

TEST_F(RunOnStandIn, KeepsNcclFromNvlsInADeterministicRunAndItsContinuation) {
  constexpr const char* kVariable = "NCCL_NVLS_ENABLE";
  unsetenv(kVariable);
  carry_out({"--kimg=0.008"});
  EXPECT_STREQ(std::getenv(kVariable), nullptr);
  carry_out({"--kimg=0.008", "--deterministic"});
  EXPECT_STREQ(std::getenv(kVariable), "0");

  setenv(kVariable, "1", /*overwrite=*/1);
  carry_out({"--kimg=0.016", "--resume=" + last_snapshot(run_folder(1)).string()});
  EXPECT_STREQ(std::getenv(kVariable), "0");
  EXPECT_THAT(io::read_file(run_folder(2) / "log.txt"), HasSubstr("overrides NCCL_NVLS_ENABLE=1"));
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
