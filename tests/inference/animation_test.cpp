#include "inference/animation.h"

#include <numbers>

#include "inference/number_text.h"
#include "tests/inference/random_model.h"
#include "tests/support/io_helpers.h"
#include "tests/support/process.h"

namespace topgan::inference {
namespace {

using testing::distance;

class AnimationTest : public ::testing::Test {
 protected:
  const std::unique_ptr<networks::Generator> generator =
      load_generator(testing::random_model(testing::narrow_architecture()), {});
  const Sampler in_z{*generator, {}};
  const Sampler in_w{*generator, {.space = Space::kW}};
};

TEST(Easings, FollowPennersCurves) {
  const std::map<std::string, std::array<double, 4>> expected = {
      {"linear", {0.25, 0.5, 0.8, 0.95}},
      {"easeInOutQuad", {0.125, 0.5, 0.92, 0.995}},
      {"bounceEaseOut", {0.47265625, 0.71875, 0.912243767, 0.973}},
      {"circularEaseOut", {0.661437828, 0.866025404, 0.979795897, 0.998749218}},
      {"circularEaseOut2", {0.813288281, 0.930604859, 0.989846401, 0.999374413}}};
  for (const auto& [name, ease] : easings()) {
    EXPECT_THAT((std::array{ease(0.25), ease(0.5), ease(0.8), ease(0.95)}),
                ::testing::Pointwise(::testing::DoubleNear(1e-8), expected.at(name)))
        << name;
    EXPECT_EQ(ease(0), 0) << name;
    EXPECT_DOUBLE_EQ(ease(1), 1) << name;
  }
}

TEST_F(AnimationTest, ASplinePassesThroughItsKeysWithoutAJerk) {
  constexpr int64_t kFrames = 50;
  for (const std::vector<uint32_t>& seeds : {std::vector<uint32_t>{1, 2, 3, 4, 1}, {1, 2, 3}, {5, 6}}) {
    const Sequence path = spline(in_z, in_z.sequence(seeds), {kFrames});
    std::vector<at::Tensor> points;
    for (int64_t frame = 0; frame < path.length; ++frame) points.push_back(path.sample(frame).latent);
    for (size_t key = 0; key + 1 < seeds.size(); ++key)
      EXPECT_LT(distance(points[key * kFrames], in_z.sample(seeds[key]).latent), 1e-8);
    const bool is_loop = seeds.front() == seeds.back();
    for (int64_t frame = 0; frame < (is_loop ? 4 : 1); ++frame)
      points.push_back(is_loop ? points[frame] : in_z.sample(seeds.back()).latent);
    // A jump in speed or acceleration would make these kFrames² or kFrames times as large.
    EXPECT_LT(at::stack(points).diff(3, 0).abs().max().item<double>() * std::pow(kFrames, 3), 100);
  }
  const Sequence in_styles = spline(in_w, in_w.sequence({1, 2, 3}), {4, easings().at("linear"), 0.7});
  EXPECT_LT(distance(in_styles.sample(4).latent, in_w.latents({{in_w.sample(2).latent, 0.7}})[0]), 1e-5);
}

TEST_F(AnimationTest, EveryPathPassesThroughItsKeysAndRestsBetweenEqualOnes) {
  for (const Sampler* sampler : {&in_z, &in_w}) {
    for (const Interpolator interpolate : {lerp, slerp}) {
      for (const auto& [name, easing] : easings()) {
        const Sequence path =
            interpolation(*sampler, sampler->sequence({1, 2, 2, 3}), interpolate, {4, easing, 0.7});
        const auto is_from = [&](int64_t frame, uint32_t seed) {
          return distance(sampler->latents({path.sample(frame)}),
                          sampler->latents({{sampler->sample(seed).latent, 0.7}}));
        };
        ASSERT_EQ(path.length, 12);
        EXPECT_LT(is_from(0, 1), 1e-5) << name;
        for (int64_t frame = 4; frame <= 8; ++frame) EXPECT_LT(is_from(frame, 2), 1e-5) << name;
        EXPECT_GT(std::min(is_from(9, 2), is_from(9, 3)), 1e-2) << name;
      }
    }
  }
}

TEST_F(AnimationTest, MixesInTheChosenSpaceAtTheEasedShare) {
  const Timeline timeline{4, easings().at("easeInOutQuad")};
  const auto eighth = [](const at::Tensor& from, const at::Tensor& to) { return ((7 * from) + to) / 8; };
  EXPECT_LT(distance(interpolation(in_z, in_z.sequence({1, 2}), lerp, timeline).sample(1).latent,
                     eighth(in_z.sample(1).latent, in_z.sample(2).latent)),
            1e-12);
  const at::Tensor ws = in_w.latents({in_w.sample(1), in_w.sample(2)});
  EXPECT_LT(distance(interpolation(in_w, in_w.sequence({1, 2}), lerp, timeline).sample(1).latent,
                     eighth(ws[0], ws[1])),
            1e-5);
}

TEST(Arc, TurnsEvenlyAndSurvivesOppositeEnds) {
  const at::Tensor axes = at::eye(2, at::kDouble) * 2;
  EXPECT_LT(distance(slerp(axes[0], axes[1], 1.0 / 3), at::tensor({std::numbers::sqrt3, 1.0}, at::kDouble)),
            1e-12);
  EXPECT_LT(distance(slerp(axes[0], -axes[0], 0.25), axes[0] / 2), 1e-12);
}

TEST_F(AnimationTest, TruncationRampsOverTheWholePathAndInWOverEightLayers) {
  for (const Sampler* sampler : {&in_z, &in_w}) {
    const Sequence path = interpolation(*sampler, sampler->sequence({5, 5, 5}), lerp,
                                        {.frames = 2, .first_psi = 0, .last_psi = 1});
    const int64_t layers = sampler == &in_w ? 8 : 10;
    for (int64_t frame = 0; frame < path.length; ++frame) {
      const at::Tensor expected = in_z.latents({in_z.sample(5)})[0];
      expected.narrow(0, 0, layers).lerp_(generator->w_avg(), 1 - (frame / 4.0));
      EXPECT_LT(distance(sampler->latents({path.sample(frame)})[0], expected), 1e-5) << frame;
    }
  }
}

TEST(Loops, TheCircleStartsOnItsSecondAxisAndTakesEqualAnchors) {
  const at::Tensor anchors = at::tensor({1, 1, -2, 1, 1, 0}, at::kInt).to(at::kDouble).view({3, 2});
  const Sequence circle = around(circular_loop(anchors, 10), {.frames = 4});
  const at::Tensor expected = at::tensor({1, 6, 6, 1, 1, -4, -4, 1}, at::kInt).view({4, 2});
  ASSERT_EQ(circle.length, 4);
  for (int64_t frame = 0; frame < 4; ++frame)
    EXPECT_LT(distance(circle.sample(frame).latent, expected[frame]), 1e-12);
  EXPECT_EQ(distance(circular_loop(anchors[0].expand({3, 2}), 10)(1), anchors[0]), 0);
}

TEST(Loops, TheNoiseIsThatOfPythonsOpenSimplex) {
  const testing::Outcome python = testing::run({{"python3", "-c", R"(
from math import cos, sin, tau
from opensimplex import OpenSimplex
for seed, diameter in (0, 100), (2**32 - 1, 1.5):
    fields = [OpenSimplex(seed + i) for i in range(16)]
    for angle in (tau * frame / 50 for frame in range(50)):
        print(*(f.noise2(diameter * (1 + cos(angle)) / 2, diameter * (1 + sin(angle)) / 2) for f in fields))
)"}});
  ASSERT_EQ(python.status, 0) << python.output;
  std::istringstream text(python.output);
  const std::vector<double> expected{std::istream_iterator<double>(text), std::istream_iterator<double>()};
  std::vector<at::Tensor> got;
  for (const Loop& loop : {noise_loop(16, 100, 0), noise_loop(16, 1.5, UINT32_MAX)}) {
    for (int64_t frame = 0; frame < 50; ++frame)
      got.push_back(around(loop, {.frames = 50}).sample(frame).latent);
  }
  EXPECT_LT(distance(at::cat(got), at::tensor(expected, at::kDouble)), 1e-9);
}

TEST(TruncationSweep, ReachesItsStopInEitherDirection) {
  EXPECT_EQ(truncation_sweep({}, 0, 1, 0.01).length, 101);
  EXPECT_EQ(truncation_sweep({}, 0, 0.3, 0.1).length, 4);
  EXPECT_EQ(truncation_sweep({}, 0, 0.39, 0.1).length, 4);
  EXPECT_EQ(truncation_sweep({}, 1, 1, 0.1).length, 1);
  EXPECT_EQ(truncation_sweep({}, 1, -1, 0.5).sample(4).psi, -1);
  EXPECT_THAT([] { truncation_sweep({}, 0, 1, 1e-300); }, testing::Refuses("larger --increment"));
}

TEST(FileNames, SpellNumbersAsPythonDoesAndStayShort) {
  const std::map<double, std::string> spellings = {{0, "0.0"},       {-0.8, "-0.8"},  {100000, "100000.0"},
                                                   {1e-4, "0.0001"}, {1e-5, "1e-05"}, {1e16, "1e+16"}};
  for (const auto& [number, text] : spellings) EXPECT_EQ(python_number(number), text);
  EXPECT_EQ(listed_in_name({1, 20, 1}, "_"), "1_20_1");
  std::vector<uint32_t> seeds(500, 1234);
  const std::string name = listed_in_name(seeds, "_");
  EXPECT_LE(name.size(), 100);
  seeds.back() = 5;
  EXPECT_NE(listed_in_name(seeds, "_"), name);
}

}  // namespace
}  // namespace topgan::inference
