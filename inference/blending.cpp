#include "inference/blending.h"

#include "base/errors.h"

namespace topgan::inference {
namespace {

networks::NamedTensors blocks_above(const networks::Model& model, int64_t split) {
  networks::NamedTensors tensors;
  for (int64_t resolution = model.architecture.image.resolution; resolution > split; resolution /= 2) {
    const std::string prefix = fmt::format("G_ema.synthesis.b{}.", resolution);
    for (const auto& [name, tensor] : model.tensors) {
      if (name.starts_with(prefix)) tensors.emplace(name, tensor);
    }
  }
  return tensors;
}

std::string shape_in(const networks::NamedTensors& tensors, const std::string& name) {
  return tensors.contains(name) ? fmt::to_string(tensors.at(name).sizes()) : "absent";
}

}  // namespace

networks::Model blend(const networks::Model& lower, const networks::Model& higher, int64_t split) {
  const auto refusal = [&](const auto& what, const auto& in_lower, const auto& in_higher) {
    return UserError(
        "These models don't fit together: {} is {} in {} and {} in {}. Blend a model with one that was "
        "fine-tuned from it.",
        what, in_lower, lower.source, in_higher, higher.source);
  };
  const int64_t resolution = lower.architecture.image.resolution;
  const ImageSize size = lower.architecture.image.size();
  if (const ImageSize other = higher.architecture.image.size(); other != size) {
    throw refusal("the resolution", size.text(), other.text());
  }
  if (split >= resolution) {
    throw UserError(
        "--split_res={} would take nothing from the higher model, whose last block is b{}. Give {} or "
        "less.",
        split, resolution, resolution / 2);
  }
  const networks::NamedTensors replaced = blocks_above(lower, split);
  const networks::NamedTensors taken = blocks_above(higher, split);
  for (const networks::NamedTensors& side : {replaced, taken}) {
    for (const auto& [name, tensor] : side) {
      if (shape_in(replaced, name) != shape_in(taken, name))
        throw refusal(name, shape_in(replaced, name), shape_in(taken, name));
    }
  }

  networks::Model blended = lower;
  networks::keep_networks(blended, {"G", "D", "G_ema"});
  for (const auto& [name, tensor] : taken) blended.tensors[name] = tensor;
  return blended;
}

}  // namespace topgan::inference
