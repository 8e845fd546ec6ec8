#include "ops/self_check.h"

#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>

#include "base/text.h"
#include "ops/adam.h"
#include "ops/augment_parameters.h"
#include "ops/autograd.h"
#include "ops/bias_act.h"
#include "ops/blur_bias_act.h"
#include "ops/device.h"
#include "ops/filtered_lrelu.h"
#include "ops/from_rgb.h"
#include "ops/implementation.h"
#include "ops/random.h"
#include "ops/scale_weights.h"
#include "ops/upfirdn2d.h"
#include "ops/warp.h"

namespace topgan::ops {
namespace {

struct Probe {
  const char* kernel;
  bool takes_half;
  Tensors inputs;  // On the CPU. The first is the image.
  std::function<Tensors(const Tensors&)> results;
};

// Values that every type holds exactly, so that both sides start from the same ones.
at::Tensor sample_values(at::IntArrayRef shape, uint64_t key,
                         Distribution distribution = Distribution::kNormal) {
  return (keyed_random(distribution, key, at::zeros({}, at::kLong), 0, shape) * 32).floor() / 32;
}

// The op's result, its gradients by the first `count` inputs, and the gradients of those.
std::function<Tensors(const Tensors&)> with_gradients(size_t count,
                                                      const std::function<at::Tensor(const Tensors&)>& op) {
  return [=](const Tensors& inputs) {
    Tensors variables(inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(count));
    for (const at::Tensor& variable : variables) variable.set_requires_grad(true);
    const at::Tensor y = op(inputs);
    const auto like = [](const at::Tensor& tensor) {
      return sample_values(tensor.sizes(), 0).to(tensor.options());
    };
    const at::Tensor dy = like(y).requires_grad_();
    Tensors results = torch::autograd::grad({y}, variables, {dy}, /*retain_graph=*/true);
    const Tensors recorded =
        torch::autograd::grad({y}, variables, {dy}, /*retain_graph=*/true, /*create_graph=*/true);
    Tensors directions;
    std::ranges::transform(recorded, std::back_inserter(directions), like);
    variables.push_back(dy);
    const Tensors second = torch::autograd::grad(recorded, variables, directions, /*retain_graph=*/false,
                                                 /*create_graph=*/false, /*allow_unused=*/true);
    for (size_t i = 0; i < second.size(); ++i)
      results.push_back(second[i].defined() ? second[i] : at::zeros_like(variables[i]));
    results.push_back(y);
    return results;
  };
}

// Of the kernels that work on features like x. No activation's input is near 0 or the clamp, where rounding
// would change its slope.
void add_feature_probes(const at::Tensor& x, std::vector<Probe>& all) {
  const int64_t channels = x.size(1);
  const auto term = [&](uint64_t key) {
    return sample_values({x.size(0), channels}, key).mul(4).round() / 4;
  };
  const at::Tensor bias = term(2)[0] + 1.0 / 256;
  const Activation activation{Nonlinearity::kLeakyRelu, kSqrt2, 2};
  const Filter filter({0.25, 0.25, 0.5, 0.25});
  const FirOptions blur{.padding = {1, 2, 2, 1}};
  const at::Tensor coarse = x.round();
  const at::Tensor noise = coarse.narrow(1, 0, 1);
  const auto add = [&](const char* kernel, const Tensors& inputs, size_t variables,
                       const std::function<at::Tensor(const Tensors&)>& op) {
    all.push_back({kernel, true, inputs, with_gradients(variables, op)});
  };
  add("bias_act", {x, bias}, 2,
      [=](const Tensors& in) { return bias_act(in[0], {.bias = in[1], .addend = in[0]}, activation); });
  add("bias_act", {x, bias, term(3), term(4), term(5), sample_values({x.size(0), 3, channels}, 6), noise}, 6,
      [=](const Tensors& in) {
        const auto [features, rgb] =
            bias_act_to_rgb(in[0], {in[1], in[2], in[6], in[3], in[4]}, activation, in[5]);
        return at::cat({features, rgb.to(features.scalar_type())}, 1);
      });
  add("bias_act", {x, term(3)}, 2, [](const Tensors& in) { return scale_channels(in[0], in[1]); });
  add("upfirdn2d", {x}, 1, [=](const Tensors& in) { return upsample2d(in[0], filter); });
  add("upfirdn2d", {x}, 1, [=](const Tensors& in) { return downsample2d(in[0], filter); });
  const Downsampling skip{filter, {.down = {2, 2}, .padding = blur.padding}};
  const auto joined = [](const Branches& both) {
    return at::cat({both.unchanged.flatten(), both.filtered.flatten()});
  };
  add("bias_act", {x, bias}, 2,
      [=](const Tensors& in) { return joined(bias_act_branches(in[0], in[1], in[0], activation, skip)); });
  add("blur_bias_act", {coarse, bias, term(3), term(4), term(5), noise}, 5, [=](const Tensors& in) {
    return blur_bias_act(in[0], filter, blur, {in[1], in[2], in[5], in[3], in[4]}, activation);
  });
  add("blur_bias_act", {x, bias}, 2,
      [=](const Tensors& in) { return bias_act_blur(in[0], in[1], activation, filter, blur); });
  add("from_rgb", {coarse.narrow(1, 0, 3), sample_values({channels, 3, 1, 1}, 7), bias}, 3,
      [=](const Tensors& in) {
        const auto features = [&](const std::optional<Downsampling>& downsampling) {
          return from_rgb(in[0].to(at::kFloat), in[1], in[2], activation, in[0].scalar_type(), downsampling);
        };
        return at::cat({features({}).unchanged.flatten(), joined(features(skip))});
      });
}

// Each pair of resamplers is a kernel of its own. The taps and the gain keep the upsampled image exact, so
// rounding changes no sign.
void add_filtered_lrelu_probes(std::vector<Probe>& all) {
  const auto quarters = [](at::IntArrayRef shape, uint64_t key) {
    return sample_values(shape, key).mul(4).round() / 4;
  };
  const at::Tensor half = quarters({12, 6}, 1) / 16;
  for (const int64_t up : {2, 4}) {
    for (const at::Tensor& down_taps : {quarters({12}, 2) / 4, at::cat({half, half.flip(1)}, 1)}) {
      const FilteredLrelu spec{Filter::from_tensor(quarters({6 * up}, 3) / 4),
                               Filter::from_tensor(down_taps),
                               up,
                               2,
                               Padding::all(up * 9 / 2),
                               /*gain=*/0.25,
                               /*slope=*/0.2,
                               /*clamp=*/0.7};
      all.push_back(
          {"filtered_lrelu",
           true,
           {quarters({2, 24, 5, 6}, 4), quarters({24}, 5), quarters({2, 24}, 6)},
           with_gradients(3, [=](const Tensors& in) { return filtered_lrelu(in[0], in[1], in[2], spec); })});
    }
  }
}

at::Tensor scaled_weights(const Tensors& in) {
  const at::ScalarType type = in[0].scalar_type();
  const ScaledWeights scaled = scale_weights(
      {{in[0].to(at::kFloat), type, 0.5, true, true}, {in[1], type, 0.25}}, /*with_squares=*/true);
  return at::cat(
      {scaled.layers[0].weight.flatten(), scaled.layers[1].weight.flatten(), scaled.squares.flatten()});
}

std::vector<Probe> probes() {
  const at::Tensor rgb = sample_values({2, 3, 9, 10}, 1);
  std::vector<Probe> all;
  for (const at::Tensor& x : {rgb, sample_values({2, 136, 18, 5}, 3)}) add_feature_probes(x, all);
  add_filtered_lrelu_probes(all);
  all.push_back({"scale_weights",
                 true,
                 {sample_values({5, 40, 3, 3}, 2), sample_values({7, 3, 1, 1}, 3)},
                 with_gradients(2, scaled_weights)});
  for (const at::Tensor& x : {rgb, sample_values({2, 4, 9, 10}, 1)}) {
    all.push_back({"warp", false, {x, sample_values({2, 2, 3}, 4)}, with_gradients(1, [](const Tensors& in) {
                     return warp(in[0], in[1]);
                   })});
  }
  all.push_back({"adam_update", false, {sample_values({3, 1024}, 5).abs()}, [](const Tensors& in) {
                   adam_update(
                       {in[0][0], in[0][1], in[0][2], at::zeros({}, in[0].options().dtype(at::kLong))},
                       {0.5, 0.9, 2});
                   return in;
                 }});
  all.push_back({"random_fill", false, {at::full({}, 3.0)}, [](const Tensors& in) {
                   return Tensors{keyed_random(Distribution::kNormal, 6, in[0].to(at::kLong), 5, {3, 1001})};
                 }});
  all.push_back({"augment_parameters",
                 false,
                 {rgb, at::full({}, 0.9),
                  sample_values({2, kTransforms, kUniformsPerTransform}, 7, Distribution::kUniform),
                  sample_values({2, kTransforms, kNormalsPerTransform}, 8)},
                 [](const Tensors& in) {
                   const AugmentSpec everything{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
                   return Tensors{augment_parameters(in[0], everything, in[1].to(at::kDouble), in[2], in[3])};
                 }});
  return all;
}

Tensors run_probe(const Probe& probe, Implementation chosen, at::Device device, at::ScalarType type) {
  const auto restore = c10::make_scope_exit([before = implementation()] { set_implementation(before); });
  set_implementation(chosen);
  Tensors inputs;
  for (const at::Tensor& input : probe.inputs)
    inputs.push_back(input.to(device, inputs.empty() ? type : at::kFloat, false, true));
  return probe.results(inputs);
}

// What is wrong, or nothing.
std::string fault_of(const Probe& probe, const Tensors& expected, at::Device device,
                     at::ScalarType type) try {
  const Tensors got = run_probe(probe, Implementation::kFast, device, type);
  for (size_t i = 0; i < got.size(); ++i) {
    const auto error =
        ((got[i].cpu() - expected[i]).abs().max() / expected[i].abs().max().clamp_min(1)).item<double>();
    const bool within = error <= (type == at::kFloat ? 1e-4 : 2e-2);
    if (!within) return c10::str("is off by ", error, " of its largest value");
  }
  return {};
} catch (const std::exception& error) {
  refuse_unavailable_card(error, device);
  const std::string message = error.what();
  return "failed: " + message.substr(0, message.find('\n'));
}

}  // namespace

std::vector<std::string> check_kernels(c10::Device device, c10::ScalarType half) {
  // Some probes include LibTorch's matrix products, whose rounding to TF32 would look like a fault.
  const WithoutTf32 exact;
  std::vector<std::string> faults;
  for (const Probe& probe : probes()) {
    const Tensors expected = run_probe(probe, Implementation::kReference, at::kCPU, at::kFloat);
    for (const at::ScalarType type : std::set{at::kFloat, probe.takes_half ? half : at::kFloat}) {
      const std::string fault = fault_of(probe, expected, device, type);
      if (!fault.empty()) faults.push_back(c10::str(probe.kernel, " in ", type, " ", fault));
    }
  }
  return faults;
}

std::string describe_kernel_faults(c10::Device device, c10::ScalarType half) {
  const std::vector<std::string> faults = check_kernels(device, half);
  return faults.empty() ? "" : fmt::format("on {}, the kernel {}", device_name(device), join(faults, "; "));
}

}  // namespace topgan::ops
