#include "ops/self_check.h"

#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>

#include "base/errors.h"
#include "ops/adam.h"
#include "ops/augment_parameters.h"
#include "ops/bias_act.h"
#include "ops/device.h"
#include "ops/implementation.h"
#include "ops/random.h"
#include "ops/upfirdn2d.h"
#include "ops/warp.h"

namespace topgan::ops {
namespace {

using Tensors = std::vector<at::Tensor>;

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

std::function<Tensors(const Tensors&)> with_gradients(size_t count,
                                                      const std::function<at::Tensor(const Tensors&)>& op) {
  return [=](const Tensors& inputs) {
    const Tensors variables(inputs.begin(), inputs.begin() + static_cast<ptrdiff_t>(count));
    for (const at::Tensor& variable : variables) variable.set_requires_grad(true);
    const at::Tensor y = op(inputs);
    Tensors results = torch::autograd::grad({y}, variables, {sample_values(y.sizes(), 0).to(y.options())});
    results.push_back(y);
    return results;
  };
}

std::vector<Probe> probes() {
  const at::Tensor rgb = sample_values({2, 3, 9, 10}, 1);
  const at::Tensor per_sample = sample_values({2, 16}, 2);
  const Activation activation{Nonlinearity::kLeakyRelu, kSqrt2};
  const Filter filter({0.125, 0.25, 0.5, 0.125});
  std::vector<Probe> all;
  for (const at::Tensor& x : {rgb, sample_values({2, 16, 23, 25}, 3)}) {
    const at::Tensor scale = per_sample.narrow(1, 0, x.size(1));
    all.push_back({"bias_act", true, {x, scale[0]}, with_gradients(2, [=](const Tensors& in) {
                     return bias_act(in[0], {in[1]}, activation);
                   })});
    all.push_back({"bias_act",
                   true,
                   {x, scale[1], scale, scale + 1, scale - 1, x.narrow(1, 0, 1)},
                   with_gradients(5, [=](const Tensors& in) {
                     return at::cat(
                         bias_act_scaled(in[0], {in[1], in[2], in[5]}, activation, {in[3], in[4]}));
                   })});
    all.push_back({"upfirdn2d", true, {x}, with_gradients(1, [=](const Tensors& in) {
                     return upsample2d(in[0], filter);
                   })});
  }
  all.push_back({"warp", false, {rgb, sample_values({2, 2, 3}, 4)}, with_gradients(1, [](const Tensors& in) {
                   return warp(in[0], in[1]);
                 })});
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

// The probes take a few megabytes, so a card that has no room for them is held by others.
void refuse_unavailable_card(const std::exception& error, at::Device device) {
  constexpr const char* kRemedy =
      "See what runs on it with nvidia-smi, or choose another card with CUDA_VISIBLE_DEVICES.";
  if (describe_out_of_memory(error, device)) {
    throw UserError("{} is full: it has too little free memory to start on. {}", device_name(device),
                    kRemedy);
  }
  if (std::string_view(error.what()).find("busy or unavailable") != std::string_view::npos) {
    throw UserError("{} is busy or unavailable. In Exclusive_Process mode, a card takes only one process. {}",
                    device_name(device), kRemedy);
  }
}

// What is wrong, or nothing.
std::string fault_of(const Probe& probe, const Tensors& expected, at::Device device,
                     at::ScalarType type) try {
  const Tensors got = run_probe(probe, Implementation::kFast, device, type);
  for (size_t i = 0; i < got.size(); ++i) {
    const auto error = ((got[i].cpu() - expected[i]).abs().max() / expected[i].abs().max()).item<double>();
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
