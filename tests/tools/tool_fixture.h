// Runs the real commands on small random models, and reads what they write.
#pragma once

#include "inference/sampler.h"
#include "networks/checkpoint/snapshot.h"
#include "networks/checkpoint/tensor_bytes.h"
#include "tests/inference/random_model.h"
#include "tests/support/io_helpers.h"
#include "tests/tools/train_fixture.h"

namespace topgan::testing {

class ToolTest : public ::testing::Test {
 protected:
  // Saves a model in the scratch folder, and returns its generator.
  std::unique_ptr<networks::Generator> save_model(const networks::Architecture& architecture,
                                                  const std::string& name = "model",
                                                  uint64_t seed = 0) const {
    const networks::Model model = random_model(architecture, seed);
    networks::write_snapshot(scratch / name, model);
    return load_generator(model, {});
  }

  // In the scratch folder.
  Outcome tool(const std::string& name, Words words,
               std::map<std::string, std::string> environment = {}) const {
    words.insert(words.begin(), fs::path(TOPGAN_COMMANDS) / name);
    environment["OMP_NUM_THREADS"] = "1";
    return run({words, environment, scratch.path()});
  }

  // Bytes [H, W, C].
  at::Tensor picture(const fs::path& name) const {
    const io::Image image = io::read_image(scratch / name, {.keeps_alpha = true});
    return at::tensor(image.pixels, at::kByte).view({image.height, image.width, image.channels});
  }

  // The frames as a player decodes them: bytes [N, H, W, 3].
  at::Tensor video(const fs::path& name, int64_t width, int64_t height) const {
    const Outcome decoding =
        run({{"ffmpeg", "-y", "-i", scratch / name, "-f", "rawvideo", "-pix_fmt", "rgb24", scratch / "raw"}});
    EXPECT_TRUE(ended(decoding, 0, {"h264", "yuv420p", fmt::format("{}x{}", width, height)}));
    const std::string bytes = io::read_file(scratch / "raw");
    return networks::tensor_from_bytes(bytes, {std::ssize(bytes)}, at::kByte).view({-1, height, width, 3});
  }

  // Another batch rounds in another way, which can move a pixel by a level.
  static ::testing::AssertionResult shows(const at::Tensor& pixels, const networks::Generator& generator,
                                          const at::Tensor& ws) {
    const double error =
        distance(pixels, networks::to_pixels(generator.synthesize(ws.view({1, generator.num_ws(), -1})))[0]);
    return ::testing::AssertionResult(error <= 1) << "a pixel is off by " << error;
  }

  // [num_ws, w_dim].
  static at::Tensor ws_of(const networks::Generator& generator, uint32_t seed,
                          const inference::Sampling& sampling = {}) {
    const inference::Sampler sampler(generator, sampling);
    return sampler.latents({sampler.sample(seed)})[0];
  }

  const ScratchFolder scratch;
};

}  // namespace topgan::testing
