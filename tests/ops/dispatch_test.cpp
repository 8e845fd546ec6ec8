// Which calls reach a kernel, and that the others still get their answer.
#include "ops/dispatch.h"

#include "ops/bias_act.h"
#include "ops/blur_bias_act.h"
#include "ops/conv2d_resample.h"
#include "ops/filtered_lrelu.h"
#include "ops/reference.h"
#include "ops/self_check.h"
#include "ops/warp.h"
#include "tests/support/tensors.h"

namespace topgan::ops {
namespace {

using testing::is_close;

class Dispatch : public ::testing::Test {
 protected:
  void SetUp() override {
    at::manual_seed(1);
    x = at::randn({2, 4, 16, 16});
  }
  void TearDown() override { override_backend(at::kCPU, nullptr); }

  // Whether `op` launches that kernel. Either way, it must give the expected result.
  template <auto kKernel>
  bool launches(const std::function<at::Tensor()>& op, const at::Tensor& expected, double limit = 2e-5) {
    launched = false;
    noting_ = *usable_cpu_backends().front();
    noting_.*kKernel = [](const auto& args, Stream stream) {
      launched = true;
      (usable_cpu_backends().front()->*kKernel)(args, stream);
    };
    override_backend(at::kCPU, &noting_);
    EXPECT_TRUE(is_close(op(), expected, limit));
    return launched;
  }

  at::Tensor x;

 private:
  static inline bool launched = false;
  Backend noting_{};
};

TEST_F(Dispatch, OnlyRisingPiecewiseLinearActivationsHaveAKernel) {
  const auto fast = [&](const Activation& activation, const at::Tensor& expected) {
    return launches<&Backend::pointwise>([&] { return bias_act(x, {}, activation); }, expected);
  };
  EXPECT_TRUE(fast({.gain = 2}, x * 2));
  EXPECT_TRUE(fast({Nonlinearity::kRelu}, x.relu()));
  EXPECT_TRUE(fast({Nonlinearity::kLeakyRelu}, at::leaky_relu(x, 0.2)));
  EXPECT_FALSE(fast({Nonlinearity::kTanh}, x.tanh()));
  EXPECT_FALSE(fast({Nonlinearity::kSwish}, at::silu(x)));
  EXPECT_FALSE(fast({Nonlinearity::kRelu, -1}, -x.relu()));
  EXPECT_FALSE(fast({.nonlinearity = Nonlinearity::kLeakyRelu, .alpha = -1}, x.abs()));
  EXPECT_FALSE(fast({.nonlinearity = Nonlinearity::kLeakyRelu, .alpha = 2}, at::leaky_relu(x, 2)));
}

TEST_F(Dispatch, OnlyShortSeparableFiltersHaveAKernel) {
  const auto fast = [&](at::IntArrayRef shape) {
    const at::Tensor taps = at::randn(shape);
    const at::Tensor whole = taps.dim() == 1 ? at::outer(taps, taps) : taps;
    return launches<&Backend::upfirdn2d>(
        [&] { return upfirdn2d(x, Filter::from_tensor(taps), {.flip_filter = true}); },
        at::conv2d(x.view({-1, 1, 16, 16}), whole.unsqueeze(0).unsqueeze(0)).squeeze(1).unflatten(0, {2, 4}));
  };
  EXPECT_TRUE(fast({kMaxTaps}));
  EXPECT_FALSE(fast({kMaxTaps + 1}));
  EXPECT_FALSE(fast({3, 2}));
}

TEST_F(Dispatch, OnlyTheNetworksBlurIsFusedWithBiasAct) {
  const at::Tensor bias = at::randn({4});
  const auto fused = [&](const std::vector<double>& taps, const FirOptions& options) {
    const Filter filter(taps);
    return launches<&Backend::blur_bias_act>(
        [&] { return blur_bias_act(x, filter, options, {bias}, {Nonlinearity::kRelu}); },
        (reference::upfirdn2d(x, filter, options) + bias.view({4, 1, 1})).relu());
  };
  EXPECT_TRUE(fused({1, 3, 3, 1}, {.padding = {0, 1, 2, 3}}));
  EXPECT_FALSE(fused({1, 2, 1}, {}));
  EXPECT_FALSE(fused({1, 3, 3, 1}, {.down = {2, 2}}));
  EXPECT_FALSE(fused({1, 3, 3, 1}, {.padding = {4}}));
  EXPECT_FALSE(fused({1, 3, 3, 1}, {.padding = {-1}}));
}

TEST_F(Dispatch, TheCheckAtTheStartOfARunReachesEveryFusedFilter) {
  static std::set<std::tuple<Formula, int, bool>>
      seen;  // With the filter's factor, and whether it has a branch.
  Backend noting = *usable_cpu_backends().front();
  noting.pointwise = [](const Pointwise& args, Stream stream) {
    seen.emplace(args.formula, args.filter.vertical.down, args.branch.x != nullptr);
    usable_cpu_backends().front()->pointwise(args, stream);
  };
  override_backend(at::kCPU, &noting);
  check_kernels(at::kCPU, at::kFloat);
  using enum Formula;
  for (const auto& kernel : {std::tuple(kBiasAct, 1, false),
                             {kBiasAct, 2, false},
                             {kFromRgb, 2, false},
                             {kBiasActBackward, 1, false},
                             {kSlope, 0, true},
                             {kFromRgbBackward, 0, true}})
    EXPECT_TRUE(seen.contains(kernel)) << ::testing::PrintToString(kernel);
}

TEST_F(Dispatch, OnlyTheNetworksConvolutionsHaveAKernel) {
  const auto fast = [&](Resampling resampling) {
    resampling.filter = Filter({0.1, 0.2, 0.3, 0.4});
    const at::Tensor weight = at::randn({6, 4 / resampling.groups, 3, 3});
    return launches<&Backend::convolution>([&] { return conv2d_resample(x, weight, resampling, 0.5); },
                                           reference::conv2d_resample(x, weight / 2, resampling));
  };
  const Padding same = Padding::all(1);
  EXPECT_TRUE(fast({.padding = same}));
  EXPECT_TRUE(fast({.up = 2, .padding = same, .flip_weight = false}));
  EXPECT_TRUE(fast({.down = 2, .padding = same}));
  EXPECT_FALSE(fast({.groups = 2}));
  EXPECT_FALSE(fast({.flip_weight = false}));
  EXPECT_FALSE(fast({.up = 2}));
  EXPECT_FALSE(fast({.up = 2, .down = 2, .flip_weight = false}));
  EXPECT_FALSE(fast({.down = 2, .flip_filter = true}));
  EXPECT_FALSE(fast({.padding = {2, 0, 1, 1}}));
  EXPECT_FALSE(fast({.padding = Padding::all(-1)}));
}

TEST_F(Dispatch, FullyPaddedConvolutionsHaveAKernel) {
  const at::Tensor weight = at::randn({24, 4, 3, 3});
  EXPECT_TRUE(launches<&Backend::convolution>([&] { return conv2d(x, weight, {1, {2, 2}}); },
                                              at::conv2d(x, weight, {}, 1, 2)));
}

TEST_F(Dispatch, OnlyTheNetworksFilteredLreluHasAKernel) {
  const auto fast = [&](const FilteredLrelu& spec) {
    return launches<&Backend::filtered_lrelu>([&] { return filtered_lrelu(x, {}, {}, spec); },
                                              reference::filtered_lrelu(x, {}, {}, spec));
  };
  const auto some = [](at::IntArrayRef shape) { return Filter::from_tensor(at::randn(shape)); };
  const at::Tensor whole = at::randn({12, 12});
  EXPECT_TRUE(fast({some({12}), some({12}), 2, 2, {9, 8, 9, 8}}));
  EXPECT_TRUE(fast({some({24}), Filter::from_tensor(whole + whole.flip(1)), 4, 2, {-2, -5, -2, -5}}));
  EXPECT_FALSE(fast({some({12}), Filter::from_tensor(whole), 2, 2, {9, 8, 9, 8}}));
  EXPECT_FALSE(fast({some({12}), some({12}), 2, 2, {9, 8, 8, 9}}));
  EXPECT_FALSE(fast({some({12}), some({12}), 2, 2, {9, 8, 9, 8}, 1, /*slope=*/2}));
  EXPECT_FALSE(fast({some({8}), some({12}), 2, 2, {9, 8, 9, 8}}));
  EXPECT_FALSE(fast({}));
  EXPECT_THROW(filtered_lrelu(x, {}, {}, {some({24}), some({12}), 2, 2}), c10::Error);
  EXPECT_THROW(filtered_lrelu(x, at::ones({3}), {}, {}), c10::Error);
  EXPECT_THROW(filtered_lrelu(x, {}, at::ones({4}), {}), c10::Error);
}

TEST_F(Dispatch, TheWarpHasNoKernelInHalfPrecision) {
  const at::Tensor matrices = at::randn({2, 2, 3});
  const at::Tensor expected = warp(x.to(at::kDouble), matrices);
  EXPECT_TRUE(launches<&Backend::warp>([&] { return warp(x, matrices); }, expected));
  EXPECT_FALSE(launches<&Backend::warp>([&] { return warp(x.to(at::kHalf), matrices); }, expected, 4e-3));
  EXPECT_FALSE(launches<&Backend::warp>([&] { return warp(x.to(at::kBFloat16), matrices); }, expected, 3e-2));
}

TEST_F(Dispatch, TheReferenceImplementationLaunchesNoKernel) {
  const testing::ImplementationScope scope(Implementation::kReference);
  EXPECT_FALSE(launches<&Backend::pointwise>([&] { return bias_act(x, {}, {.gain = 2}); }, x * 2));
  EXPECT_FALSE(launches<&Backend::upfirdn2d>([&] { return upfirdn2d(x, Filter(), {}); }, x));
}

}  // namespace
}  // namespace topgan::ops
