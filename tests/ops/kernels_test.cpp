// Every backend that can run here, against the reference, on seeded random problems.
#include <ATen/Parallel.h>

#include <random>

#include "ops/adam.h"
#include "ops/augment_parameters.h"
#include "ops/blur_bias_act.h"
#include "ops/dispatch.h"
#include "ops/filtered_lrelu.h"
#include "ops/from_rgb.h"
#include "ops/linear.h"
#include "ops/modulated_conv2d.h"
#include "ops/padded_stack.h"
#include "ops/random.h"
#include "ops/reference.h"
#include "ops/self_check.h"
#include "ops/warp.h"
#include "tests/ops/derivatives.h"
#include "tests/ops/emulator/emulator.h"
#include "tests/support/tensors.h"

// LibTorch never frees some of what it allocates at start, and the CUDA driver maps memory where the
// sanitizer keeps a gap. A stack trace for each allocation would slow the start of every test.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "detect_leaks=0:protect_shadow_gap=0:malloc_context_size=0";
}

namespace topgan::ops {
namespace {

using testing::is_close;
using testing::Tensors;

constexpr std::array kTypes = {at::kDouble, at::kFloat, at::kHalf, at::kBFloat16};

// A few roundings of the type, or for float64 and float32 the limits of the conformance tests.
double limit_for(at::ScalarType type) {
  return std::map<at::ScalarType, double>{
      {at::kDouble, 1e-10}, {at::kFloat, 2e-5}, {at::kHalf, 4e-3}, {at::kBFloat16, 3e-2}}
      .at(type);
}

at::Tensor joined(const Branches& both) {
  return at::cat({both.unchanged.flatten(), both.filtered.flatten()}).view({1, 1, 1, -1});
}

std::vector<const Backend*> backends_to_test() {
  if (!testing::test_device().is_cpu()) return {&backend_for(testing::test_device())};
  std::vector<const Backend*> backends = usable_cpu_backends();
  backends.push_back(&emulated::kBackend);
  return backends;
}

class KernelTest : public ::testing::TestWithParam<const Backend*> {
 protected:
  void SetUp() override {
    at::manual_seed(1);
    override_backend(device.type(), GetParam());
  }
  void TearDown() override { override_backend(device.type(), nullptr); }

  int64_t between(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(engine); }
  bool coin() { return between(0, 1) == 1; }
  int64_t some_channels() { return std::to_array({1, 2, 3, 4, 5, 8, 16, 19, 24, 72})[between(0, 9)]; }

  // Contiguous, channels-last, strided, or channels-last but not on a 16-byte boundary.
  at::Tensor image(at::IntArrayRef shape, at::ScalarType type) {
    at::Tensor values = at::randn(shape).to(device, type);
    switch (between(0, 4)) {
      case 0:
        return values;
      case 1:
        return at::stack({values, values}, -1).select(-1, 1);
      case 2:
        return at::empty({values.numel() + 1}, values.options())
            .as_strided(shape, dense(values).strides(), 1)
            .copy_(values);
      default:
        return dense(values);
    }
  }

  at::Tensor term(at::IntArrayRef shape, const at::Tensor& like) const {
    return at::randn(shape).to(device, real_type(like));
  }

  // The fast op in the first input's type, against the reference in float64, through the second derivative.
  void check(const testing::Op& op, const Tensors& inputs, const testing::Op& definition = nullptr) {
    const at::ScalarType type = inputs[0].scalar_type();
    SCOPED_TRACE(c10::str(type, inputs[0].sizes(), inputs[0].strides()));
    // Small, to keep second derivatives within float16's range.
    const at::Tensor dy = image(op(inputs).sizes(), type) / 8;
    const testing::Derivatives got = testing::derivatives(op, inputs, dy);

    const testing::ImplementationScope scope(Implementation::kReference);
    Tensors exact;
    for (const at::Tensor& input : inputs) exact.push_back(input.to(at::kDouble).contiguous());
    const testing::Derivatives expected =
        testing::derivatives(definition ? definition : op, exact, dy.to(at::kDouble));

    EXPECT_EQ(got.y.scalar_type(), type);
    EXPECT_TRUE(is_close(got.y, expected.y, limit_for(type)));
    for (size_t i = 0; i <= inputs.size(); ++i) {
      // A sum down to one number cancels too much to be judged against its own size in half precision.
      if (c10::isReducedFloatingType(type) && i < inputs.size() && inputs[i].numel() < 4) continue;
      if (i < inputs.size()) {
        EXPECT_TRUE(is_close(got.first[i], expected.first[i], limit_for(type))) << "input " << i;
        EXPECT_TRUE(is_close(got.first_in_graph[i], expected.first[i], limit_for(type))) << "input " << i;
      }
      if (!expected.second[i].defined()) continue;
      EXPECT_TRUE(is_close(got.second[i], expected.second[i], limit_for(type))) << "second derivative " << i;
    }
  }

  // Lopsided, so that a missing flip shows. Taps are sixteenths and the gain is a square, so v is exact on
  // coarse inputs, and rounding changes no sign.
  FilteredLrelu some_filtered_lrelu(int64_t up, bool radial) {
    const auto taps = [](at::IntArrayRef shape) { return at::randint(-3, 6, shape, at::kDouble) / 16; };
    const at::Tensor half = taps({12, 6}) / 4;
    const auto centred = [&] { return up / 2 + up * between(-3, 6); };
    return {.up_filter = Filter::from_tensor(taps({6 * up})),
            .down_filter = Filter::from_tensor(radial ? at::cat({half, half.flip(1)}, 1) : taps({12})),
            .up = up,
            .down = 2,
            .padding = {centred(), between(-4, 12), centred(), between(-4, 12)},
            .gain = 0.25,
            .slope = 0.3,
            .clamp = coin() ? 0.7 : kNoClamp,
            .flip_filter = coin()};
  }

  // x, a bias and a scale, in quarters.
  Tensors coarse_features(at::IntArrayRef shape, at::ScalarType type) {
    const at::Tensor x = image(shape, type);
    Tensors inputs = {x, term({shape[1]}, x), term({shape[0], shape[1]}, x)};
    for (at::Tensor& input : inputs) input.mul_(4).round_().div_(4);
    return inputs;
  }

  at::Device device = testing::test_device();
  std::mt19937 engine{1};
};

TEST_P(KernelTest, BiasActWithEveryActivation) {
  for (const at::ScalarType type : kTypes) {
    for (const Nonlinearity kind : {Nonlinearity::kLinear, Nonlinearity::kRelu, Nonlinearity::kLeakyRelu}) {
      const double clamp = coin() ? 0.9 : kNoClamp;
      const Activation activation{kind, 1.3, clamp, 0.3};
      const at::Tensor x = coin() ? image({3, some_channels(), between(2, 7), between(2, 7)}, type)
                                  : image({between(8, 20), some_channels()}, type);
      SCOPED_TRACE(static_cast<int>(kind));
      check([&](const Tensors& in) { return bias_act(in[0], {in[1]}, activation); },
            {x, coin() ? term({x.size(1)}, x) : term(x.sizes().slice(0, 2), x)});
    }
  }
}

TEST_P(KernelTest, BiasActWithEveryTerm) {
  for (const at::ScalarType type : kTypes) {
    for (int trial = 0; trial < 6; ++trial) {
      // The first is long enough to be cut into unequal chunks.
      const at::Tensor x =
          trial == 0 ? image({2, 72, 45, 43}, type) : image({3, some_channels(), between(2, 9), 5}, type);
      const int64_t samples = x.size(0);
      const int64_t channels = x.size(1);
      const at::Tensor noise =
          trial % 2 == 0 ? term({samples, 1, x.size(2), x.size(3)}, x) : term(x.sizes().slice(2), x);
      const Activation activation{Nonlinearity::kLeakyRelu, kSqrt2, type == at::kDouble ? 2 : kNoClamp};
      const auto some_term = [&] {
        return coin() ? term({channels}, x) : term({samples, channels + 3}, x).narrow(1, 1, channels);
      };
      Tensors inputs = {x, some_term(), some_term(), some_term(), some_term() / 4};
      inputs.push_back(trial % 3 == 1 ? image(x.sizes(), type)
                                      : term({samples, between(1, 4), channels}, x) / 4);
      if (trial % 3 == 2) inputs.erase(inputs.begin() + 4);
      check(
          [&](const Tensors& in) {
            BiasActTerms terms{in[1], in[2], noise.to(in[1].scalar_type()), in[3],
                               trial % 3 == 2 ? at::Tensor() : in[4]};
            if (trial % 3 == 1) terms.addend = in[5];
            if (trial % 3 == 1) return bias_act(in[0], terms, activation);
            const auto [features, rgb] = bias_act_to_rgb(in[0], terms, activation, in.back());
            return features.defined() ? at::cat({features, rgb.to(in[0].scalar_type())}, 1)
                                      : rgb.to(in[0].scalar_type());
          },
          inputs);
    }
  }
}

TEST_P(KernelTest, ToRgbAndFromRgbSumOverSeveralGroupsOfChannels) {
  for (const at::ScalarType type : kTypes) {
    for (const int64_t channels : {1, 19, 32, 136}) {
      const at::Tensor x = image({2, channels, between(3, 6), 7}, type);
      const int64_t colours = between(1, 5);
      const Activation activation{Nonlinearity::kLeakyRelu, kSqrt2, 2};
      check(
          [&](const Tensors& in) {
            return bias_act_to_rgb(in[0], {}, activation, in[1]).rgb.to(in[0].scalar_type());
          },
          {x, term({2, colours, channels}, x) / 8});
      // Too many colours go to the reference, which rounds before the activation.
      if (colours > kMaxColours && c10::isReducedFloatingType(type)) continue;
      check(
          [&](const Tensors& in) {
            return from_rgb(in[0].to(in[1].scalar_type()), in[1], in[2], activation, in[0].scalar_type())
                .unchanged;
          },
          {image({2, colours, 9, 30}, type), term({channels, colours, 1, 1}, x) / 4, term({channels}, x)});
    }
  }
}

TEST_P(KernelTest, BlurWithBiasActInEitherOrder) {
  for (const at::ScalarType type : kTypes) {
    for (int trial = 0; trial < 4; ++trial) {
      // Whole numbers, so that no type rounds the blurred image across the activation's bend.
      const at::Tensor x = (trial == 0 ? image({1, 136, 21, 19}, type)
                                       : image({3, some_channels(), between(4, 20), between(4, 9)}, type))
                               .round();
      const Filter filter({0.25, 0.5, -0.25, 0.75});
      const FirOptions options{.padding = {between(0, 3), between(0, 3), between(0, 3), between(0, 3)},
                               .flip_filter = coin()};
      const Activation activation{Nonlinearity::kLeakyRelu, kSqrt2, 2};
      const auto per_sample = [&] { return term({x.size(0), x.size(1)}, x); };
      const at::Tensor noise = term(upfirdn2d(x.narrow(1, 0, 1), filter, options).sizes(), x);
      check(
          [&](const Tensors& in) {
            return blur_bias_act(in[0], filter, options, {in[1], in[2], noise, in[3], in[4]}, activation);
          },
          {x, per_sample(), per_sample(), per_sample(), per_sample() / 4});
      check([&](const Tensors& in) { return bias_act_blur(in[0], in[1], activation, filter, options); },
            {x, term({x.size(1)}, x)});
    }
  }
}

TEST_P(KernelTest, ScaleWeights) {
  for (const at::ScalarType type : kTypes) {
    for (const bool transposed : {false, true}) {
      const at::Tensor first = image({between(2, 9), transposed ? 300 : 19, 3, 3}, type);
      check(
          [&](const Tensors& in) {
            const at::ScalarType features = in[0].scalar_type();
            const ScaledWeights scaled =
                scale_weights({{in[0].to(in[1].scalar_type()), features, 0.5, transposed, true},
                               {in[1], features, 0.25, transposed},
                               {in[2], in[2].scalar_type()}},
                              /*with_squares=*/true);
            Tensors all = {scaled.squares.flatten()};
            for (const auto& [weight, gain] : scaled.layers) all.push_back(weight.flatten() * gain);
            return at::cat(all).to(features).view({1, 1, 1, -1});
          },
          {first, term({11, 4, 1, 1}, first), term({3, 40, 4, 4}, first)});
    }
  }
}

TEST_P(KernelTest, PaddedStacksGiveBackTheirParts) {
  const Tensors parts = {image({1, 1, 2, 5}, at::kDouble).flatten(),
                         image({1, 1, 1, 4}, at::kDouble).flatten()};
  check(
      [](const Tensors& in) {
        const at::Tensor stacked = stack_padded({in[0], in[1], in[1]}, 10).square();
        const Tensors views = unbind_padded(stacked.unsqueeze(1).expand({-1, 3, -1}), {10, 4, 5});
        return at::cat({views[0], views[2]}, 1).view({1, 1, 3, 15});
      },
      parts,
      [](const Tensors& in) {
        return at::constant_pad_nd(at::cat(in), {0, 1}).square().expand({1, 1, 3, 15});
      });
}

// The taps and factors that have unrolled kernels on a GPU, in both phases.
TEST_P(KernelTest, Upfirdn2dAsTrainingUsesIt) {
  for (const at::ScalarType type : kTypes) {
    for (const auto& [taps, channels] : {std::pair<int64_t, int64_t>(4, 3), {4, 24}, {12, 3}}) {
      const Filter filter = Filter::from_tensor(at::randn({taps}) / std::sqrt(taps));
      for (const int64_t down : {1, 2}) {
        const FirOptions options{.down = {down, down},
                                 .padding = {between(-1, 3), between(0, 3), between(-1, 3), between(0, 3)}};
        check([&](const Tensors& in) { return upfirdn2d(in[0], filter, options); },
              {image({2, channels, between(17, 36), between(14, 19)}, type)});
      }
    }
  }
}

TEST_P(KernelTest, BranchesOfAResidualBlock) {
  for (const at::ScalarType type : kTypes) {
    for (int trial = 0; trial < 4; ++trial) {
      // The first is long enough to be cut into chunks that begin within a row. The last is not fused.
      const at::Tensor x = trial == 0 ? image({2, 72, 45, 43}, type)
                                      : image({3, some_channels(), between(6, 13), between(6, 13)}, type);
      const Downsampling skip{
          Filter({0.25, 0.5, -0.25, 0.75}),
          {.down = {2, 2},
           .padding = {between(0, 3), trial == 3 ? 0 : between(1, 3), between(0, 3), between(1, 3)},
           .gain = 0.5}};
      const Activation activation{Nonlinearity::kLeakyRelu, kSqrt2, 2};
      const at::Tensor bias = term({x.size(1)}, x);
      const auto branches = [&](const Tensors& in) {
        return bias_act_branches(in[0], in[1], in[2], activation, skip);
      };
      check([&](const Tensors& in) { return trial == 2 ? branches(in).filtered : joined(branches(in)); },
            {x, bias, image(x.sizes(), type)});
      const int64_t colours = between(1, kMaxColours);
      check(
          [&](const Tensors& in) {
            return joined(
                from_rgb(in[0].to(in[1].scalar_type()), in[1], in[2], activation, in[0].scalar_type(), skip));
          },
          {image({2, colours, x.size(2), x.size(3)}, type), term({x.size(1), colours, 1, 1}, x) / 4, bias});
    }
  }
}

// Bands and strips overlap, and only one of each two may keep and sum what they share.
TEST_P(KernelTest, FusedFiltersAcrossBandsAndGroupsOfChannels) {
  const int threads_before = at::get_num_threads();
  const Filter filter({0.25, 0.5, -0.25, 0.75});
  const Activation activation{Nonlinearity::kLeakyRelu, kSqrt2, 2};
  for (const auto& [threads, channels] : {std::pair<int, int64_t>(3, 20), {12, 131}, {64, 139}, {5, 136}}) {
    at::set_num_threads(threads);
    const at::Tensor x =
        image({1, channels, between(33, 40), between(29, 36)}, threads == 12 ? at::kDouble : at::kFloat)
            .round();
    const at::Tensor bias = term({channels}, x);
    const FirOptions blur{.padding = {between(0, 3), between(1, 3), between(0, 3), between(1, 3)}};
    const Downsampling skip{filter, {.down = {2, 2}, .padding = blur.padding}};
    check([&](const Tensors& in) { return bias_act_blur(in[0], in[1], activation, filter, blur); },
          {x, bias});
    check([&](const Tensors& in) { return blur_bias_act(in[0], filter, blur, {in[1], in[2]}, activation); },
          {x, bias, term({channels}, x)});
    check([&](const Tensors& in) { return joined(bias_act_branches(in[0], in[1], in[0], activation, skip)); },
          {x, bias});
  }
  at::set_num_threads(threads_before);
}

TEST_P(KernelTest, ClippedValuesPassNoGradientEvenIfTheClampRoundsDown) {
  for (const at::ScalarType type : kTypes) {
    const at::Tensor x = at::tensor({-300.0, 100.0, 300.0}).to(device, type).unsqueeze(0).requires_grad_();
    const at::Tensor y = bias_act(x, {}, {.clamp = 256 / kSqrt2});
    EXPECT_TRUE(is_close(torch::autograd::grad({y.sum()}, {x})[0], at::tensor({0, 1, 0}).unsqueeze(0), 0))
        << type;
  }
}

TEST_P(KernelTest, HalfPrecisionRoundsAsLibTorchDoes) {
  for (const at::ScalarType type : {at::kHalf, at::kBFloat16}) {
    const at::Tensor every_value = at::arange(-32768, 32768).to(device, at::kShort).view(type).view({-1, 64});
    for (const float gain : {1.0F, 1.5F, 0.37F}) {
      const at::Tensor expected = (every_value.to(at::kFloat) * gain).to(type);
      const at::Tensor got = bias_act(every_value, {}, {.gain = gain});
      EXPECT_TRUE(((got == expected) | (got.isnan() & expected.isnan())).all().item<bool>()) << type << gain;
    }
  }
}

TEST_P(KernelTest, Upfirdn2d) {
  for (const at::ScalarType type : kTypes) {
    for (int trial = 0; trial < 12; ++trial) {
      const int64_t taps = std::to_array({1, 2, 4, 4, 5, 12})[between(0, 5)];
      const bool blur = trial < 3;  // Without resampling, the CPU kernel takes a route of its own.
      const auto factor = [&] { return blur ? 1 : between(1, 3); };
      const FirOptions options{{factor(), factor()},
                               {factor(), factor()},
                               {between(-2, 14), between(taps, 14), between(taps, 14), between(-2, 3)},
                               coin(),
                               0.7};
      const Filter filter = Filter::from_tensor(at::randn({taps}) / std::sqrt(taps));
      const at::Tensor x = image({between(1, 3), some_channels(), between(5, 13), between(5, 13)}, type);
      check([&](const Tensors& in) { return upfirdn2d(in[0], filter, options); }, {x});
    }
  }
}

TEST_P(KernelTest, Warp) {
  for (const at::ScalarType type : {at::kDouble, at::kFloat}) {
    for (const int64_t channels : {1, 3, 4}) {
      const at::Tensor x = image({4, channels, between(4, 11), between(4, 11)}, type);
      const at::Tensor matrices = term({4, 2, 3}, x);
      matrices[0].copy_(at::eye(2, 3));
      matrices[1] *= 3;                     // Reaches beyond the reflection.
      matrices[2][1] = matrices[2][0] * 2;  // Singular.
      check([&](const Tensors& in) { return warp(in[0], matrices); }, {x});
    }
  }
}

TEST_P(KernelTest, WarpOverSeveralTilesAndBands) {
  const int threads_before = at::get_num_threads();
  at::set_num_threads(5);
  const at::Tensor x = image({2, 3, 37, 21}, at::kFloat);
  const at::Tensor matrices = at::tensor({0.8, 0.9, 4.0, -0.7, 0.6, -9.0, -0.4, 0.0, 2.5, 0.0, 0.3, 0.0})
                                  .view({2, 2, 3})
                                  .to(x.options());
  check([&](const Tensors& in) { return warp(in[0], matrices); }, {x});
  at::set_num_threads(threads_before);
}

TEST_P(KernelTest, WarpStaysWithinItsMemoryForAnyMatrix) {
  const at::Tensor x = image({3, 3, 6, 6}, at::kFloat).requires_grad_();
  const at::Tensor matrices = term({3, 2, 3}, x);
  matrices[0][0][1] = NAN;
  matrices[1][1][0] = INFINITY;
  matrices[2] *= 1e30;
  const at::Tensor y = warp(x, matrices);
  EXPECT_TRUE(y.isfinite().all().item<bool>());
  EXPECT_TRUE(torch::autograd::grad({y.sum()}, {x})[0].isfinite().all().item<bool>());
}

TEST_P(KernelTest, FilteredLrelu) {
  for (const at::ScalarType type : kTypes) {
    for (int trial = 0; trial < 4; ++trial) {
      const FilteredLrelu spec = some_filtered_lrelu(trial % 2 == 0 ? 2 : 4, trial / 2 == 1);
      ASSERT_TRUE(has_kernel(spec));
      const int64_t least = 16 / spec.up + 9;
      const int64_t channels = std::to_array({3, 8, 16, 19, 24})[between(0, 4)];
      Tensors inputs =
          coarse_features({between(1, 2), channels, least + between(0, 7), least + between(0, 7)}, type);
      const bool has_bias = between(0, 3) > 0;
      const bool has_scale = between(0, 3) > 0;
      if (!has_scale) inputs.pop_back();
      if (!has_bias) inputs.erase(inputs.begin() + 1);
      SCOPED_TRACE(trial);
      check(
          [&](const Tensors& in) {
            return filtered_lrelu(in[0], has_bias ? in[1] : at::Tensor(),
                                  has_scale ? in.back() : at::Tensor(), spec);
          },
          inputs);
    }
  }
}

TEST_P(KernelTest, FilteredLreluAcrossTiles) {
  for (const at::ScalarType type : {at::kDouble, at::kFloat}) {
    for (int trial = 0; trial < 8; ++trial) {
      const FilteredLrelu spec = some_filtered_lrelu(trial % 2 == 0 ? 2 : 4, trial / 2 % 2 == 1);
      std::array<int64_t, 4> shape = {1, 2, 16 / spec.up + 9, 16 / spec.up + 9};
      shape.at(2 + trial / 4) = between(300, 420) / spec.up;
      SCOPED_TRACE(trial);
      check([&](const Tensors& in) { return filtered_lrelu(in[0], in[1], in[2], spec); },
            coarse_features(shape, type));
    }
  }
}

TEST_P(KernelTest, FilteredLreluGivesTheSameBitsOnAnyNumberOfThreadsAndWithoutSigns) {
  const int threads_before = at::get_num_threads();
  const FilteredLrelu spec = some_filtered_lrelu(2, true);
  const testing::Op op = [&](const Tensors& in) { return filtered_lrelu(in[0], in[1], in[2], spec); };
  const at::Tensor x = image({2, 24, 20, 120}, at::kFloat);
  const Tensors inputs = {x, term({24}, x), term({2, 24}, x)};
  const at::Tensor y = op(inputs);
  const at::Tensor out_scale = term({2, 24}, x);
  EXPECT_TRUE(
      filtered_lrelu(x, inputs[1], inputs[2], spec, out_scale).equal(y * out_scale.view({2, 24, 1, 1})));
  const at::Tensor dy = image(y.sizes(), at::kFloat);
  const auto on_threads = [&](int threads) {
    at::set_num_threads(threads);
    return testing::derivatives(op, inputs, dy);
  };
  const testing::Derivatives alone = on_threads(1);
  const testing::Derivatives shared = on_threads(5);
  at::set_num_threads(threads_before);
  EXPECT_TRUE(alone.y.equal(y) && shared.y.equal(y));
  for (size_t i = 0; i < inputs.size(); ++i) EXPECT_TRUE(alone.first[i].equal(shared.first[i])) << i;
}

TEST_P(KernelTest, FilteredLreluKeepsNan) {
  FilteredLrelu spec = some_filtered_lrelu(2, false);
  spec.clamp = 1;
  EXPECT_TRUE(
      filtered_lrelu(image({1, 8, 20, 20}, at::kFloat).fill_(NAN), {}, {}, spec).isnan().any().item<bool>());
}

// StyleGAN3 pads by 2, and its channels may fill only half of the last vector.
TEST_P(KernelTest, Conv2dWithFullPaddingAndHalfVectors) {
  for (const int64_t kernel : {1, 3}) {
    for (const auto& [inputs, outputs] : {std::pair(24, 40), {8, 27}, {32, 8}}) {
      const at::Tensor x = image({2, inputs, 9, 10}, at::kFloat);
      check([&](const Tensors& in) { return conv2d(in[0], in[1], {1, {kernel - 1, kernel - 1}, 0.1}); },
            {x, term({outputs, inputs, kernel, kernel}, x)});
    }
  }
}

TEST_P(KernelTest, Conv2dResample) {
  const Filter filter({0.125, 0.375, 0.375, 0.125});
  for (const at::ScalarType type : kTypes) {
    for (int trial = 0; trial < 6; ++trial) {
      const int64_t size = trial % 2 == 0 ? 3 : 1;
      const int64_t up = trial / 2 == 1 ? 2 : 1;
      const int64_t down = trial / 2 == 2 ? 2 : 1;
      const Resampling resampling{filter, up, down, Padding::all(size / 2), 1, up == 1};
      const at::Tensor x = image({2, between(2, 16), between(4, 9), between(4, 9)}, type);
      const at::Tensor weight = term({between(2, 16), x.size(1), size, size}, x);
      check([&](const Tensors& in) { return conv2d_resample(in[0], in[1], resampling, 0.25); }, {x, weight},
            [&](const Tensors& in) { return reference::conv2d_resample(in[0], in[1] / 4, resampling); });
    }
  }
}

// Wide and narrow layers, few and many tiles, and each number of threads take different routes.
TEST_P(KernelTest, Conv2dOnAnyNumberOfThreads) {
  struct Layer {
    int64_t samples, inputs, outputs, size;
  };
  const int threads_before = at::get_num_threads();
  for (const Layer layer :
       {Layer{1, 1, 3, 3}, {5, 3, 32, 17}, {3, 65, 40, 9}, {2, 16, 24, 31}, {2, 272, 260, 5}}) {
    for (const auto& [kernel, stride] : {std::pair(1, 1), {3, 1}, {3, 2}}) {
      at::set_num_threads(std::to_array({1, 2, 3, 4, 7, 64})[between(0, 5)]);
      const int64_t padding = kernel / 2 * between(0, 1);
      const ConvGeometry geometry{stride, {padding, padding}, 0.1};
      for (const at::ScalarType type : {at::kFloat, at::kBFloat16}) {
        const at::Tensor x = image({layer.samples, layer.inputs, layer.size, layer.size + 2}, type);
        const at::Tensor weight =
            coin() ? dense(term({layer.inputs, layer.outputs, kernel, kernel}, x)).transpose(0, 1)
                   : image({layer.outputs, layer.inputs, kernel, kernel}, at::kFloat);
        check([&](const Tensors& in) { return conv2d(in[0], in[1], geometry); }, {x, weight});
      }
    }
  }
  at::set_num_threads(threads_before);
}

// The last row and column of the padding are not read. Without padding, those of the image are not.
TEST_P(KernelTest, Conv2dWithAStrideOnEvenSides) {
  for (const int64_t padding : {0, 1}) {
    for (const int64_t side : {4, 8, 14}) {
      const at::Tensor x = image({3, 20, side, side + 2}, at::kFloat);
      check([&](const Tensors& in) { return conv2d(in[0], in[1], {2, {padding, padding}}); },
            {x, term({24, 20, 3, 3}, x)});
    }
  }
}

TEST_P(KernelTest, Linear) {
  for (const int64_t samples : {1, 5, 16, 70}) {
    const at::Tensor x = image({samples, some_channels()}, at::kFloat);
    check([](const Tensors& in) { return linear(in[0], in[1], -0.3); },
          {x, image({some_channels(), x.size(1)}, at::kFloat)},
          [](const Tensors& in) { return in[0].mm(in[1].t()) * -0.3; });
  }
  EXPECT_EQ(linear(at::ones({0, 3}, device), at::ones({5, 3}, device), 1).sizes(), at::IntArrayRef({0, 5}));
}

TEST_P(KernelTest, ModulatedConv2d) {
  for (const at::ScalarType type : kTypes) {
    const at::Tensor x = image({3, 16, 5, 6}, type);
    const Resampling resampling{.padding = Padding::all(1)};
    check([&](const Tensors& in) { return modulated_conv2d(in[0], in[1], in[2], in[3], resampling, true); },
          {x, term({8, 16, 3, 3}, x), term({3, 16}, x), term({5, 6}, x)});
  }
}

TEST_P(KernelTest, AdamUpdate) {
  for (const at::ScalarType type : {at::kDouble, at::kFloat}) {
    for (const int64_t size : {7, 20000}) {
      const at::Tensor state = at::randn({3, size}).to(device, type);
      state[2].abs_();
      state[1].narrow(0, 2, 3).copy_(at::tensor({NAN, INFINITY, -INFINITY}));
      const auto updated = [&](Implementation path) {
        const testing::ImplementationScope scope(path);
        const at::Tensor copy = state.clone();
        const at::Tensor count = at::ones({}, state.options().dtype(at::kLong));
        adam_update({copy[0], copy[1], copy[2], count}, {0.1, 0.9, 3});
        EXPECT_EQ(count.item<int64_t>(), 4);
        return at::stack({copy[0], copy[2].log()});  // The stand-ins for ∞ would dwarf all other errors.
      };
      EXPECT_TRUE(is_close(updated(Implementation::kFast), updated(Implementation::kReference),
                           limit_for(type) / 20));
    }
  }
}

TEST_P(KernelTest, RandomValuesDependOnlyOnKeyStepAndSample) {
  const auto draw = [&](Distribution distribution, uint64_t key, int64_t step, int64_t first, int64_t count) {
    return keyed_random(distribution, key, at::scalar_tensor(step, at::kLong).to(device), first,
                        {count, 10001});
  };
  const at::Tensor normal = draw(Distribution::kNormal, 5, 9, 0, 5);
  EXPECT_TRUE(draw(Distribution::kNormal, 5, 9, 3, 2).equal(normal.slice(0, 3)));
  const at::Tensor others =
      at::cat({normal, draw(Distribution::kNormal, 6, 9, 0, 1), draw(Distribution::kNormal, 5, 10, 0, 1)});
  EXPECT_TRUE(is_close(others.mm(others.t()) / 10001, at::eye(7), 0.05));
  EXPECT_NEAR(normal.pow(4).mean().item<double>(), 3, 0.15);
  const at::Tensor uniform = draw(Distribution::kUniform, 5, 9, 0, 5);
  EXPECT_TRUE(is_close(std::get<0>(uniform.flatten().sort()), at::linspace(0, 1, uniform.numel()), 0.01));

  override_backend(at::kCPU, nullptr);
  EXPECT_TRUE(is_close(
      normal, keyed_random(Distribution::kNormal, 5, at::scalar_tensor(9, at::kLong), 0, {5, 10001}), 1e-5));
}

TEST_P(KernelTest, AugmentParametersAgreeBetweenBackends) {
  const AugmentSpec everything{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  const Tensors draws = {at::empty({300, 3, 8, 8}), at::scalar_tensor(0.6, at::kDouble),
                         at::rand({300, kTransforms, kUniformsPerTransform}),
                         at::randn({300, kTransforms, kNormalsPerTransform})};
  const auto parameters = [&](at::Device where) {
    return augment_parameters(draws[0].to(where), everything, draws[1].to(where), draws[2].to(where),
                              draws[3].to(where));
  };
  const at::Tensor got = parameters(device);
  override_backend(at::kCPU, usable_cpu_backends().back());
  EXPECT_TRUE(is_close(got, parameters(at::kCPU), 1e-12));
}

TEST_P(KernelTest, PassesTheCheckAtTheStartOfARun) {
  for (const at::ScalarType half : {at::kHalf, at::kBFloat16})
    EXPECT_EQ(check_kernels(device, half), std::vector<std::string>());
}

INSTANTIATE_TEST_SUITE_P(Backends, KernelTest, ::testing::ValuesIn(backends_to_test()),
                         [](const auto& backend) { return std::string(backend.param->name); });

}  // namespace
}  // namespace topgan::ops
