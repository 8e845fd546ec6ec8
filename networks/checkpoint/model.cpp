#include "networks/checkpoint/model.h"

#include <ATen/core/grad_mode.h>

#include "base/errors.h"
#include "networks/factory/factory.h"

namespace topgan::networks {
namespace {

bool holds_match(const NamedTensors& tensors, const std::string& name, const at::Tensor& like) {
  const auto found = tensors.find(name);
  return found != tensors.end() && found->second.sizes() == like.sizes();
}

[[noreturn]] void refuse_without(const Model& model, const std::string& name, at::IntArrayRef shape) {
  throw UserError(
      "{} has no tensor {} of shape {}, which its architecture calls for. Use another copy of the model.",
      model.source, name, shape);
}

// Building a generator takes all the memory that its architecture claims, however small the file is.
void check_weights_are_there(const Model& model) {
  TensorShapes shapes;
  try {
    shapes = generator_shapes(model.architecture);
  } catch (const Error& error) {
    rethrow_as(error, "Cannot load {}: {}.", model.source, error.what());
  }
  for (const auto& [name, shape] : shapes) {
    if (name.ends_with(".resample_filter")) continue;
    const auto found = model.tensors.find("G_ema." + name);
    if (found == model.tensors.end() || found->second.sizes() != shape)
      refuse_without(model, "G_ema." + name, shape);
  }
}

}  // namespace

bool Model::has_network(const std::string& name) const {
  const auto first = tensors.lower_bound(name + ".");
  return first != tensors.end() && first->first.starts_with(name + ".");
}

void keep_networks(Model& model, const std::set<std::string>& names) {
  std::erase_if(model.tensors, [&](const auto& entry) {
    return !names.contains(entry.first.substr(0, entry.first.find('.')));
  });
  std::erase_if(model.metadata, [](const auto& entry) { return entry.first != kOriginKey; });
}

CopyReport copy_tensors(const NamedTensors& from, const NamedTensors& to) {
  const at::NoGradGuard no_grad;
  CopyReport report;
  for (const auto& [name, tensor] : to) {
    if (holds_match(from, name, tensor)) {
      tensor.copy_(from.at(name));
    } else {
      report.missing.push_back(name);
    }
  }
  for (const auto& [name, tensor] : from) {
    if (!holds_match(to, name, tensor)) report.unused.push_back(name);
  }
  return report;
}

std::unique_ptr<Generator> load_generator(const Model& model, const Compute& compute) {
  check_weights_are_there(model);
  std::unique_ptr<Generator> generator = make_generator(model.architecture, compute);
  NamedTensors wanted;
  for (const auto& [name, tensor] : generator->parameters().named()) wanted.emplace("G_ema." + name, tensor);
  const CopyReport report = copy_tensors(model.tensors, wanted);
  if (!report.missing.empty()) {
    const std::string& name = report.missing.front();
    refuse_without(model, name, wanted.at(name).sizes());
  }
  return generator;
}

}  // namespace topgan::networks
