// The real `train` on the device that $TOPGAN_TEST_DEVICE names.
#include "io/image.h"
#include "metrics/metric.h"
#include "metrics/scores.h"
#include "tests/metrics/tiny_networks.h"
#include "tests/support/tensors.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {
namespace {

int gpu_count() { return at::hasCUDA() ? at::detail::getCUDAHooks().deviceCount() : 0; }

class OnDevice : public TrainTest {
 protected:
  // Trains 20 iterations, unless the flags say otherwise, and returns the run's folder.
  fs::path trained(const Words& flags) {
    const Words common = {device_flag,          "--cond",      "--topk=0.9",     "--topk-epoch-kimg=0.016",
                          "--initstrength=0.5", "--kimg=0.16", "--deterministic"};
    const Outcome outcome = run(train(common, flags));
    EXPECT_TRUE(ended(outcome, 0));
    EXPECT_THAT(outcome.output, ::testing::Not(::testing::HasSubstr("--ops=reference")));
    return run_folder(runs_++);
  }

  // Rounding differences grow quickly, so only the first two ticks can be compared.
  void expect_to_train_as_one_process(Words flags) {
    flags.emplace_back("--precision=fp32");
    const auto losses = [](const fs::path& folder) {
      return at::tensor(logged(folder, "Loss/D/loss")).slice(0, 0, 2);
    };
    EXPECT_TRUE(is_close(losses(trained(flags)), losses(trained({"--precision=fp32"})), 1e-2));
  }

  // With one GPU, two processes share it over Gloo.
  static Words two_processes() {
    return {"--gpus=2", gpu_count() >= 2 ? "--backend=nccl" : "--backend=gloo"};
  }

  const std::string device_flag = "--device=" + c10::DeviceTypeName(test_device().type(), true);

 private:
  size_t runs_ = 0;
};

TEST_F(OnDevice, NcclTrainsAsOneProcessDoes) {
  const int gpus = std::min(gpu_count(), 2);
  std::cout << "NCCL on " << gpus << " GPU(s)\n";
  expect_to_train_as_one_process({"--backend=nccl", concat("--gpus=", gpus)});
}

TEST_F(OnDevice, ProcessesTrainAsOneDoes) { expect_to_train_as_one_process({"--gpus=2", "--backend=gloo"}); }

TEST_F(OnDevice, GraphsChangeNoBit) {
  for (Words flags : {Words{}, two_processes()}) {
    flags.emplace_back("--kimg=0.32");  // R1 is recorded in iteration 16, and replayed again in 32.
    const fs::path plain = trained(flags);
    flags.emplace_back("--cuda-graphs");
    EXPECT_TRUE(have_same_state(last_snapshot(trained(flags)), last_snapshot(plain)));
  }
}

TEST_F(OnDevice, ResumeChangesNoBit) {
  const fs::path unbroken = trained({});
  const fs::path continued = trained({"--resume=" + last_snapshot(trained({"--kimg=0.056"})).string()});
  EXPECT_TRUE(have_same_state(last_snapshot(continued), last_snapshot(unbroken)));
}

TEST_F(OnDevice, ScoresAsTheCpuDoesAndChangesNoBit) {
  write_tiny_dinov2(scratch / "dinov2");
  write_tiny_detector(scratch / "detector.pt");
  const std::string names = "fd_pixels_200,fd_dinov2_200,fid200,kid200,is200,ppl_wend_200";
  const Words scoring = {"--metrics=" + names, "--dinov2=dinov2", "--detector=detector.pt"};
  Words flags = two_processes();
  flags.insert(flags.end(), {"--precision=fp32", "--snap=3"});
  const fs::path plain = trained(flags);
  flags.insert(flags.end(), scoring.begin(), scoring.end());
  const fs::path scored = trained(flags);
  EXPECT_TRUE(have_same_state(last_snapshot(scored), last_snapshot(plain)));

  Command on_cpu = bare_train(scoring);
  on_cpu.arguments[0] = TOPGAN_CALC_METRICS;
  on_cpu.arguments.push_back("--network=" + last_snapshot(scored).string());
  ASSERT_TRUE(ended(run(on_cpu), 0));
  for (const metrics::Metric& metric : metrics::parse_metrics(names)) {
    const std::vector<double> values = scores_in(scored, metric.name, metric.keys()[0]);
    ASSERT_THAT(values, ::testing::SizeIs(4)) << metric.name;
    EXPECT_NEAR(values[2], values[3], 0.02 * std::abs(values[3])) << metric.name;
  }
}

// The 32-pixel pictures of a grid, averaged down to 16×16, one in each row.
at::Tensor pixel_features(const fs::path& grid) {
  io::Image image = io::read_image(grid);
  const at::Tensor pixels = at::from_blob(
      image.pixels.data(), {image.height / 32, 16, 2, image.width / 32, 16, 2, image.channels}, at::kByte);
  return pixels.to(at::kDouble).mean({2, 5}).transpose(1, 2).flatten(0, 1).flatten(1) / 255;
}

double frechet_distance(const at::Tensor& first, const at::Tensor& second) {
  return metrics::frechet_distance(metrics::add_moments(first), metrics::add_moments(second));
}

TEST_F(OnDevice, LearningTheDemoSetGetsFarCloserThanItsMeanPicture) {
  ASSERT_TRUE(ended(run(bare_train({device_flag, "--outdir=runs"})), 0));
  const at::Tensor reals = pixel_features(run_folder() / "reals.png");
  const double distance =
      frechet_distance(pixel_features(run_folder() / names_in(run_folder(), "fakes0").back()), reals);
  const double of_the_mean = frechet_distance(reals.mean(0, true), reals);
  std::cout << "Fréchet distance on pixels: " << distance << "; the mean picture has " << of_the_mean << "\n";
  EXPECT_LT(distance, of_the_mean / 4);
}

}  // namespace
}  // namespace topgan::testing
