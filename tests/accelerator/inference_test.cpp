// What the tools do with a generator, on the stand-in accelerator and on the CPU.
#include "bench/stand_in/kernel_scope.h"
#include "inference/animation.h"
#include "inference/factors.h"
#include "inference/projection.h"
#include "inference/style_mixing.h"
#include "inference/traversal.h"
#include "tests/inference/random_model.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/support/files.h"

namespace topgan::inference {
namespace {

TEST(ToolsOnStandIn, MakeWhatTheyMakeOnTheCpu) {
  const bench::KernelScope kernels;
  const testing::ScratchFolder scratch;
  testing::write_tiny_dinov2(scratch / "dinov2");
  const networks::Model model = testing::random_model(testing::narrow_architecture({16, 3, 2}));
  const at::Tensor directions = factorize(*load_generator(model, {}));

  const auto results_on = [&](at::Device device) {
    const auto loaded = load_generator(model, {.device = device});
    const networks::Generator& generator = *loaded;
    const Sampler plain(generator, {.psi = 0.7, .label = 1, .space = Space::kW});
    const Sampler wide(generator, {0.7, 1, NoiseMode::kRandom, Space::kW, parse_canvas("40-22", "symmside")});
    std::vector<at::Tensor> results;
    wide.render(interpolation(wide, wide.sequence({1, 2}), slerp, {.frames = 3, .first_psi = 0.5}), {},
                [&](int64_t /*first*/, const at::Tensor& frames) { results.push_back(frames); });
    write_style_mixes(plain, {plain.sequence({1}), plain.sequence({2}), {0, 1}}, scratch.path(), {});
    write_traversal(plain, {directions, plain.sequence({1}), "1", {}, 2, "2", false, {}, scratch.path()}, {},
                    [](const std::string&) {});
    for (const char* name : {"grid.png", "seed-1_index-all_degree-2.png"}) {
      results.push_back(at::tensor(io::read_image(scratch / name).pixels, at::kByte));
    }
    const Sampler edited(
        generator,
        {.label = 0, .noise_seed = 3, .donor = StyleDonor{4, {1}}, .offset = directions.select(1, 0)});
    edited.render(around_labels(spline(edited, edited.sequence({1, 2}), {.frames = 3}),
                                {edited.label(0), edited.label(1)}),
                  {}, [&](int64_t /*first*/, const at::Tensor& frames) { results.push_back(frames); });
    const PerceptualFeatures features = dinov2_features({scratch / "dinov2", device});
    results.push_back(project(plain, io::read_image(scratch / "1-2.png"), features, {.steps = 3}, {}).cpu());
    return results;
  };
  const std::vector<at::Tensor> got = results_on(bench::stand_in());
  const std::vector<at::Tensor> expected = results_on(at::kCPU);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_LE(testing::distance(got.at(i), expected[i]), expected[i].is_floating_point() ? 1e-3 : 1) << i;
  }
}

}  // namespace
}  // namespace topgan::inference
