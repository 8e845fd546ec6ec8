// The real `train` on a GPU.
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "io/image.h"
#include "io/safetensors.h"
#include "launch/hardware.h"
#include "metrics/metric.h"
#include "metrics/scores.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/support/tensors.h"
#include "tests/tools/train_fixture.h"
#include "training/optimiser.h"

namespace topgan::testing {
namespace {

// tests/gpu/check repeats this beside the part's verdict.
void caveat(const std::string& text) { std::cout << "Caveat: " << text << "\n"; }

// Found from this program's own place, so that both can move to a GPU host.
std::string command_path(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "bin" / name;
}

// A command that outlived a part whose time is up would hold the GPU during the next parts.
std::atomic<pid_t> running_command = 0;
void end_with_the_command(int signal) {
  if (running_command != 0) kill(-running_command, SIGKILL);
  _exit(128 + signal);
}

// Waits for as long as the command goes on printing, and shows that, so that a hang leaves its traces.
Outcome run_to_its_end(const Command& command) {
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, end_with_the_command);
  Process process(command);
  running_command = process.id();
  size_t printed = 0;
  for (bool has_ended = false; !has_ended;) {
    wait_until([&] { return !is_running(process.id()) || process.output().size() > printed; });
    has_ended = !is_running(process.id());
    const std::string news = process.output().substr(printed);
    std::cout << news << std::flush;
    printed += news.size();
  }
  running_command = 0;
  return process.wait();
}

int64_t generator_bytes(const fs::path& snapshot) {
  int64_t bytes = 0;
  const io::ArrayFile file = io::read_safetensors(snapshot);
  for (const auto& [name, array] : file.arrays) bytes += name.starts_with("G.") ? std::ssize(array.bytes) : 0;
  return bytes;
}

class OnDevice : public TrainTest {
 protected:
  // Trains 20 iterations, unless the flags say otherwise, and returns the run's folder.
  fs::path trained(const Words& flags) {
    const Words common = {"--cond",      "--topk=0.9",     "--topk-epoch-kimg=0.016", "--initstrength=0.5",
                          "--kimg=0.16", "--deterministic"};
    return folder_of(run_to_its_end(on_device(train(common, flags))));
  }

  // Trains on the built-in demo set, which needs no files, to exactly this many images.
  fs::path trained_on_demo_set(int64_t images, Words flags) {
    flags.insert(flags.end(),
                 {"--outdir=runs", fmt::format("--kimg={}", static_cast<double>(images) / 1000)});
    fs::path folder = folder_of(run_to_its_end(on_device(bare_train(flags))));
    EXPECT_THAT(saved_images(folder), ::testing::Contains(images));
    return folder;
  }

  // With this many channels, each 3×3 layer fills a gradient bucket. Rounding differences grow quickly, so
  // only the first two ticks can be compared.
  void expect_to_train_as_one_process(Words flags) {
    const Words wide = {"--precision=fp32", "--cbase=8192", "--cmax=704", "--kimg=0.032"};
    flags.insert(flags.end(), wide.begin(), wide.end());
    const auto losses = [](const fs::path& folder) { return at::tensor(logged(folder, "Loss/D/loss")); };
    const fs::path alone = trained(wide);
    EXPECT_GT(generator_bytes(last_snapshot(alone)), 3 * training::kBucketBytes);
    EXPECT_TRUE(is_close(losses(trained(flags)), losses(alone), 1e-2));
  }

  // `train` itself goes on through a rare overflow. Here, a single one fails.
  void expect_to_stay_finite_in_float16(int64_t resolution, int64_t channel_base, int64_t batch,
                                        int64_t iterations) {
    const fs::path folder = trained_on_demo_set(
        batch * iterations,
        {"--gpus=1", "--precision=fp16", fmt::format("--resolution={}", resolution),
         fmt::format("--cbase={}", channel_base), "--cmax=512", fmt::format("--batch={}", batch),
         "--lrate=0.002", "--gamma=2", "--initstrength=0.5",
         fmt::format("--tick={}", static_cast<double>(16 * batch) / 1000), "--metrics=none"});
    EXPECT_THAT(logged(folder, "Gradients/non_finite"),
                ::testing::AllOf(::testing::SizeIs(::testing::Ge(iterations / 16)), ::testing::Each(0)));
    for (const char* name : {"Loss/G/loss", "Loss/D/loss", "Loss/pl_penalty", "Loss/r1_penalty"}) {
      const at::Tensor means = at::tensor(logged(folder, name));
      EXPECT_TRUE(means.numel() > 0 && means.isfinite().all().item<bool>()) << name;
    }
  }

  bool takes_two_processes() const { return hardware.gpus != 1 || !hardware.gpus_are_exclusive; }

  // With one GPU, two processes share it over Gloo, if it lets them.
  Words two_processes() const {
    if (takes_two_processes()) return {"--gpus=2", hardware.gpus >= 2 ? "--backend=nccl" : "--backend=gloo"};
    caveat("with one process only, as the GPU is in Exclusive_Process mode");
    return {};
  }

  const launch::Hardware hardware = launch::find_hardware();

 private:
  static Command on_device(Command command) {
    command.arguments[0] = command_path("train");
    std::ranges::replace(command.arguments, std::string("--device=cpu"), std::string("--device=cuda"));
    return command;
  }

  fs::path folder_of(const Outcome& outcome) {
    EXPECT_TRUE(ended(outcome, 0, {"Kernels:      fast"}));
    return run_folder(runs_++);
  }

  size_t runs_ = 0;
};

TEST_F(OnDevice, NcclTrainsAsOneProcessDoes) {
  if (hardware.gpus == 1) caveat("a weak check: with one GPU, NCCL starts but exchanges nothing");
  expect_to_train_as_one_process({"--backend=nccl", fmt::format("--gpus={}", std::min(hardware.gpus, 2))});
}

TEST_F(OnDevice, ProcessesTrainAsOneDoes) {
  if (!takes_two_processes()) GTEST_SKIP() << "the only GPU is in Exclusive_Process mode";
  expect_to_train_as_one_process({"--gpus=2", "--backend=gloo"});
}

TEST_F(OnDevice, GraphsChangeNoBit) {
  for (Words flags : {Words{}, Words{"--backend=gloo"}, two_processes()}) {
    flags.emplace_back("--kimg=0.4");  // Of the 50 iterations, R1 runs in every 16th.
    const fs::path plain = trained(flags);
    flags.emplace_back("--cuda-graphs");
    EXPECT_TRUE(have_same_state(last_snapshot(trained(flags)), last_snapshot(plain)));
    // A resumed run starts to record after its first R1.
    Words shorter = flags;
    shorter.emplace_back("--kimg=0.056");
    flags.push_back("--resume=" + last_snapshot(trained(shorter)).string());
    EXPECT_TRUE(have_same_state(last_snapshot(trained(flags)), last_snapshot(plain)));
  }
}

TEST_F(OnDevice, ResumeChangesNoBit) {
  const fs::path unbroken = trained({});
  const fs::path continued = trained({"--resume=" + last_snapshot(trained({"--kimg=0.056"})).string()});
  EXPECT_TRUE(have_same_state(last_snapshot(continued), last_snapshot(unbroken)));
}

TEST_F(OnDevice, ResumeChangesNoBitWithASecondDiscriminator) {
  write_tiny_dinov2(scratch / "dinov2");
  const fs::path unbroken = trained({"--vision-aided", "--dinov2=dinov2"});
  const fs::path stopped = trained({"--vision-aided", "--dinov2=dinov2", "--kimg=0.056"});
  const fs::path continued = trained({"--resume=" + last_snapshot(stopped).string()});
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
  on_cpu.arguments[0] = command_path("calc_metrics");
  on_cpu.arguments.push_back("--network=" + last_snapshot(scored).string());
  ASSERT_TRUE(ended(run_to_its_end(on_cpu), 0));
  for (const metrics::Metric& metric : metrics::parse_metrics(names)) {
    const std::vector<double> values = scores_in(scored, metric.name, metric.keys()[0]);
    ASSERT_THAT(values, ::testing::SizeIs(4)) << metric.name;
    EXPECT_NEAR(values[2], values[3], 0.02 * std::abs(values[3])) << metric.name;
  }
}

TEST_F(OnDevice, Float16StaysFiniteAt256) { expect_to_stay_finite_in_float16(256, 16384, 16, 256); }

TEST_F(OnDevice, Float16StaysFiniteAt1024) { expect_to_stay_finite_in_float16(1024, 32768, 4, 160); }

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
  const fs::path folder = trained_on_demo_set(50000, {});
  const at::Tensor reals = pixel_features(folder / "reals.png");
  const double distance = frechet_distance(pixel_features(folder / names_in(folder, "fakes0").back()), reals);
  const double of_the_mean = frechet_distance(reals.mean(0, true), reals);
  std::cout << "Fréchet distance on pixels: " << distance << "; the mean picture has " << of_the_mean << "\n";
  EXPECT_LT(distance, of_the_mean / 4);
}

}  // namespace
}  // namespace topgan::testing
