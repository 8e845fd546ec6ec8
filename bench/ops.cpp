// Each op by itself. GB/s counts every input and output once; GFLOP/s counts a direct convolution's
// arithmetic.
#include <torch/csrc/autograd/autograd.h>

#include "base/text.h"
#include "bench/harness.h"
#include "networks/stylegan2/layers.h"
#include "ops/blur_bias_act.h"
#include "ops/dispatch.h"
#include "ops/filtered_lrelu.h"
#include "ops/from_rgb.h"
#include "ops/modulated_conv2d.h"
#include "ops/warp.h"

namespace topgan::bench {
namespace {

using Tensors = std::vector<at::Tensor>;

struct Case {
  std::string name;
  at::ScalarType type;                       // Of the first input. The others are float32.
  std::vector<std::vector<int64_t>> shapes;  // Of the inputs.
  std::function<at::Tensor(const Tensors&)> op;
  double forward_flop = 0;  // 0 for an op that is bound by memory.
};

double bytes_of(const Tensors& tensors) {
  double bytes = 0;
  for (const at::Tensor& tensor : tensors) bytes += static_cast<double>(tensor.nbytes());
  return bytes;
}

void run_case(benchmark::State& state, const Case& test, at::Device device, bool backward) {
  at::manual_seed(1);
  Tensors inputs;
  for (const auto& shape : test.shapes) {
    const at::Tensor values = at::randn(shape, at::TensorOptions(device));
    inputs.push_back(ops::dense(values.to(inputs.empty() ? test.type : at::kFloat)).requires_grad_());
  }
  const at::Tensor y = test.op(inputs);
  const at::Tensor dy = ops::dense(at::randn(y.sizes(), y.options()) / 16);
  const auto gradients = [&](const at::Tensor& output) {
    return torch::autograd::grad({output}, inputs, {dy}, true);
  };
  const auto result = [&] { return backward ? gradients(test.op(inputs)) : Tensors{test.op(inputs)}; };
  // Rounding puts a few inputs on the other side of the leaky ReLU's bend.
  if (!agrees_with_reference(state, result,
                             test.type == at::kFloat && y.scalar_type() == at::kFloat ? 1e-3 : 5e-2))
    return;

  const auto work = [&] { backward ? gradients(y)[0] : test.op(inputs); };
  work();
  while (state.KeepRunning()) state.SetIterationTime(seconds_of(device, work));
  const double amount =
      test.forward_flop > 0 ? test.forward_flop * (backward ? 2 : 1) : bytes_of(inputs) + bytes_of({y});
  state.counters[test.forward_flop > 0 ? "GFLOP" : "GB"] = {amount / 1e9,
                                                            benchmark::Counter::kIsIterationInvariantRate};
}

std::vector<Case> convolutions(at::ScalarType type, int64_t samples, int64_t channels, int64_t size) {
  const std::string shape = fmt::format("/{}x{}x{}x{}", samples, channels, size, size);
  const auto flop = static_cast<double>(2 * samples * size * size * channels * channels * 9);
  const std::vector<int64_t> x = {samples, channels, size, size};
  const std::vector<int64_t> weight = {channels, channels, 3, 3};
  const auto conv = [](int64_t up, int64_t down) {
    return [=](const Tensors& in) {
      return ops::conv2d_resample(in[0], in[1], networks::stylegan2::resampling(3, up, down), 0.05);
    };
  };
  const auto modulated = [](const Tensors& in) {
    return ops::modulated_conv2d(in[0], in[1], in[2], {}, networks::stylegan2::resampling(3, 1, 1), true);
  };
  return {{"conv" + shape, type, {x, weight}, conv(1, 1), flop},
          {"conv_down" + shape, type, {x, weight}, conv(1, 2), flop / 4},
          {"conv_up" + shape, type, {{samples, channels, size / 2, size / 2}, weight}, conv(2, 1), flop / 4},
          {"modulated_conv" + shape, type, {x, weight, {samples, channels}}, modulated, flop}};
}

// The four kinds of StyleGAN3's layers. The taps' values don't affect the time.
std::vector<Case> filtered_lrelus(at::ScalarType type, int64_t samples, int64_t channels, int64_t size) {
  const auto window = [](int64_t taps) {
    const at::Tensor half = at::linspace(1, taps / 2, taps / 2);
    return at::cat({half, half.flip(0)}) / (2 * half.sum());
  };
  std::vector<Case> cases;
  for (const int64_t up : {2, 4}) {
    for (const bool radial : {false, true}) {
      const ops::FilteredLrelu spec{
          .up_filter = ops::Filter::from_tensor(window(6 * up)),
          .down_filter = ops::Filter::from_tensor(radial ? at::outer(window(12), window(12)) : window(12)),
          .up = up,
          .down = 2,
          .padding = up == 2 ? ops::Padding{11, 10, 11, 10} : ops::Padding{-2, -5, -2, -5},
          .clamp = 256};
      const int64_t input = 2 * size / up + 20;
      cases.push_back({fmt::format("filtered_lrelu/up{}{}", up, radial ? "_radial" : ""),
                       type,
                       {{samples, channels, input, input}, {channels}, {samples, channels}},
                       [=](const Tensors& in) { return ops::filtered_lrelu(in[0], in[1], in[2], spec); }});
    }
  }
  return cases;
}

std::vector<Case> cases_for(const Target& target) {
  const int64_t samples = target.device.is_cpu() ? 8 : 32;
  const int64_t size = target.device.is_cpu() ? 128 : 256;
  const int64_t channels = size / 4;
  const std::vector<int64_t> x = {samples, channels, size, size};
  const std::vector<int64_t> rgb = {samples, 3, size, size};
  const ops::Filter& filter = networks::stylegan2::resample_filter();
  const at::Tensor noise = at::randn({samples, 1, size, size}).to(target.device);
  const at::Tensor matrices = (at::eye(2, 3) + at::randn({samples, 2, 3}) / 5).to(target.device);
  const ops::Activation activation = networks::stylegan2::leaky_relu(1, 256);
  std::vector<Case> cases = {
      {"bias_act",
       target.half,
       {x, {channels}},
       [=](const Tensors& in) { return ops::bias_act(in[0], {in[1]}, activation); }},
      {"style_epilogue",
       target.half,
       {x, {channels}, {samples, channels}, {samples, channels}},
       [=](const Tensors& in) { return ops::bias_act(in[0], {in[1], in[2], noise, {}, in[3]}, activation); }},
      {"blur",
       target.half,
       {x},
       [=](const Tensors& in) { return ops::upfirdn2d(in[0], filter, {.padding = ops::Padding::all(2)}); }},
      {"blur_bias_act",
       target.half,
       {x, {channels}, {samples, channels}, {samples, channels}},
       [=](const Tensors& in) {
         return ops::blur_bias_act(in[0], filter, {.padding = {2, 1, 2, 1}}, {in[1], in[2], noise, {}, in[3]},
                                   activation);
       }},
      {"bias_act_blur",
       target.half,
       {x, {channels}},
       [=](const Tensors& in) {
         return ops::bias_act_blur(in[0], in[1], activation, filter, {.padding = ops::Padding::all(2)});
       }},
      {"upsample",
       target.half,
       {{samples, channels, size / 2, size / 2}},
       [=](const Tensors& in) { return ops::upsample2d(in[0], filter); }},
      {"downsample", target.half, {x}, [=](const Tensors& in) { return ops::downsample2d(in[0], filter); }},
      {"warp", at::kFloat, {rgb}, [=](const Tensors& in) { return ops::warp(in[0], matrices); }},
      {"from_rgb",
       at::kFloat,
       {rgb, {channels, 3, 1, 1}, {channels}},
       [=](const Tensors& in) {
         return ops::from_rgb(in[0], in[1], in[2], activation, target.half).unchanged;
       }},
      {"to_rgb", target.half, {x, {channels}, {samples, 3, channels}}, [=](const Tensors& in) {
         return ops::bias_act_to_rgb(in[0], {in[1]}, activation, in[2]).rgb;
       }}};
  std::ranges::move(filtered_lrelus(target.half, samples / 4, channels * 2, size), std::back_inserter(cases));
  for (const int64_t factor : {1, 2, 4, 8}) {
    std::ranges::move(convolutions(target.half, samples, channels * factor, size / factor),
                      std::back_inserter(cases));
  }
  return cases;
}

}  // namespace

void add_op_benchmarks(const Target& target) {
  for (const Case& test : cases_for(target)) {
    for (const bool backward : {false, true}) {
      add_pair(fmt::format("op/{}{}", test.name, backward ? "/backward" : "/forward"),
               [=](benchmark::State& state) { run_case(state, test, target.device, backward); });
    }
  }
}

}  // namespace topgan::bench
