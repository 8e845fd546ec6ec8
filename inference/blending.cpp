#include "inference/blending.h"

#include "base/user_error.h"
#include "networks/weights/stripping.h"

namespace topgan::inference {
namespace {

networks::NamedTensors blocks_above(const networks::Model& model, int64_t split) {
  networks::NamedTensors tensors;
  for (int64_t resolution = model.architecture.image.resolution; resolution > split; resolution /= 2) {
    const std::string prefix = concat("G_ema.synthesis.b", resolution, '.');
    for (const auto& [name, tensor] : model.tensors) {
      if (name.starts_with(prefix)) tensors.emplace(name, tensor);
    }
  }
  return tensors;
}

std::string shape_in(const networks::NamedTensors& tensors, const std::string& name) {
  return tensors.contains(name) ? concat(tensors.at(name).sizes()) : "absent";
}

}  // namespace

networks::Model blend(const networks::Model& lower, const networks::Model& higher, int64_t split) {
  const auto refusal = [&](const auto& what, const auto& in_lower, const auto& in_higher) {
    return UserError("These models don't fit together: ", what, " is ", in_lower, " in ", lower.source,
                     " and ", in_higher, " in ", higher.source,
                     ". Blend a model with one that was fine-tuned from it.");
  };
  const int64_t resolution = lower.architecture.image.resolution;
  if (higher.architecture.image.resolution != resolution) {
    throw refusal("the resolution", resolution, higher.architecture.image.resolution);
  }
  if (split >= resolution) {
    throw UserError("--split_res=", split, " would take nothing from the higher model, whose pictures have ",
                    resolution, " pixels. Give ", resolution / 2, " or less.");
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
