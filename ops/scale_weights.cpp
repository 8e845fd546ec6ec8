#include "ops/scale_weights.h"

#include "ops/autograd.h"
#include "ops/dispatch.h"
#include "ops/reference.h"

namespace topgan::ops {
namespace {

// A convolution takes a gain, and the project's own take either layout.
bool needs_preparing(const WeightSpec& spec) {
  if (spec.normalised) return true;
  return backend_for(spec.weight.device()).convolution == nullptr &&
         (spec.transposed || spec.features != spec.weight.scalar_type());
}

WeightLayer layer_of(const WeightSpec& spec) {
  const at::IntArrayRef shape = spec.weight.sizes();
  const bool copied = needs_preparing(spec);
  return {.outputs = static_cast<int>(shape[0]),
          .inputs = static_cast<int>(shape[1]),
          .taps = static_cast<int>(shape[2] * shape[3]),
          .type = kernel_type(copied ? spec.features : spec.weight.scalar_type()),
          .transposed = copied && spec.transposed,
          .normalised = spec.normalised,
          .gain = spec.gain};
}

at::Tensor transposed_if(bool transposed, const at::Tensor& weight) {
  return transposed ? weight.transpose(0, 1) : weight;
}

// From ops that have gradients. No loss needs that.
Tensors differentiable_weights_backward(const BackwardCall& call, const ScaleWeights& args) {
  Tensors gradients;
  for (int index = 0; index < args.count; ++index) {
    const WeightLayer& layer = args.layers[index];
    const at::Tensor& weight = call.saved[index];
    const at::Tensor factor = reference::weight_factor(weight, layer.gain, layer.normalised);
    at::Tensor gradient = call.gradients[index].defined() ? call.gradients[index].to(weight.scalar_type())
                                                          : at::zeros_like(weight);
    if (const at::Tensor& squares = call.gradients.back(); squares.defined()) {
      gradient =
          gradient +
          2 * factor * weight *
              squares[index].slice(0, 0, layer.outputs).slice(1, 0, layer.inputs).unsqueeze(2).unsqueeze(3);
    }
    gradients.push_back(gradient * factor);
  }
  return gradients;
}

Tensors weights_backward(const BackwardCall& call, ScaleWeights args) {
  const at::Tensor squares =
      call.gradients.back().defined() ? call.gradients.back().contiguous() : at::Tensor();
  args.backward = true;
  args.squares = squares.defined() ? squares.data_ptr() : nullptr;
  Tensors held;
  Tensors gradients;
  for (int index = 0; index < args.count; ++index) {
    WeightLayer& layer = args.layers[index];
    const at::Tensor& scaled = call.gradients[index];
    layer.weight = held.emplace_back(dense(call.saved[index])).const_data_ptr();
    layer.scaled = scaled.defined()
                       ? held.emplace_back(dense(transposed_if(layer.transposed, scaled))).data_ptr()
                       : nullptr;
    layer.gradient =
        gradients.emplace_back(empty_dense(call.saved[index], call.saved[index].sizes())).data_ptr();
  }
  launch(&Backend::scale_weights, gradients.front().device(), args);
  return gradients;
}

// Returns each scaled weight, and then the squares. A weight that is not copied passes through, so that its
// two gradients are added in the same launch.
Tensors weights_forward(const std::vector<WeightSpec>& specs, bool with_squares, ScaleWeights& args) {
  const at::NoGradGuard no_grad;
  const at::Tensor& first = specs.front().weight;
  Tensors held;
  Tensors outputs;
  for (const WeightSpec& spec : specs) {
    WeightLayer& layer = args.layers[args.count++] = layer_of(spec);
    args.most_outputs = std::max(args.most_outputs, layer.outputs);
    args.most_inputs = std::max(args.most_inputs, layer.inputs);
    layer.weight = checked_data(first, held.emplace_back(dense(spec.weight)), real_type(first));
    at::Tensor scaled = spec.weight;
    if (needs_preparing(spec) || spec.gain != 1) {
      const at::Tensor laid_out = transposed_if(layer.transposed, spec.weight);
      const at::ScalarType type = needs_preparing(spec) ? spec.features : first.scalar_type();
      scaled = transposed_if(layer.transposed, at::empty(laid_out.sizes(), first.options().dtype(type),
                                                         at::MemoryFormat::ChannelsLast));
      layer.scaled = scaled.data_ptr();
    }
    outputs.push_back(scaled.detach());
  }
  outputs.push_back(with_squares
                        ? at::empty({args.count, args.most_outputs, args.most_inputs}, first.options())
                        : at::Tensor());
  args.squares = with_squares ? outputs.back().data_ptr() : nullptr;
  launch(&Backend::scale_weights, first.device(), args);
  return outputs;
}

}  // namespace

ScaledWeights scale_weights(const std::vector<WeightSpec>& specs, bool with_squares) {
  TORCH_CHECK(!specs.empty() && specs.size() <= kMaxScaledWeights, "scale_weights takes 1 to ",
              kMaxScaledWeights, " weights, not ", specs.size());
  if (uses_reference()) return reference::scale_weights(specs, with_squares);
  ScaledWeights result;
  if (!with_squares && std::ranges::none_of(specs, needs_preparing)) {
    for (const WeightSpec& spec : specs) result.layers.push_back({spec.weight, spec.gain});
    return result;
  }
  Tensors weights;
  for (const WeightSpec& spec : specs) weights.push_back(spec.weight);
  ScaleWeights args{.type = kernel_type(weights.front().scalar_type())};
  Tensors outputs = weights_forward(specs, with_squares, args);
  outputs = with_backward(weights, outputs, weights, [args](const BackwardCall& call) {
    return at::GradMode::is_enabled() ? differentiable_weights_backward(call, args)
                                      : weights_backward(call, args);
  });
  // A frozen layer's convolution must not compute a weight gradient.
  for (size_t i = 0; i < specs.size(); ++i)
    result.layers.push_back({weights[i].requires_grad() ? outputs[i] : outputs[i].detach()});
  result.squares = outputs.back();
  return result;
}

}  // namespace topgan::ops
