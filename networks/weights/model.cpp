#include "networks/weights/model.h"

#include <ATen/core/grad_mode.h>

#include "base/user_error.h"

namespace topgan::networks {
namespace {

bool holds_match(const NamedTensors& tensors, const std::string& name, const at::Tensor& like) {
  const auto found = tensors.find(name);
  return found != tensors.end() && found->second.sizes() == like.sizes();
}

}  // namespace

bool Model::has_network(const std::string& name) const {
  const auto first = tensors.lower_bound(name + ".");
  return first != tensors.end() && first->first.starts_with(name + ".");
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

Generator load_generator(const Model& model, const Compute& compute) {
  Generator generator(model.architecture, compute);
  NamedTensors wanted;
  for (const auto& [name, tensor] : generator.parameters().named()) wanted.emplace("G_ema." + name, tensor);
  const CopyReport report = copy_tensors(model.tensors, wanted);
  if (!report.missing.empty()) {
    const std::string& name = report.missing.front();
    throw UserError(model.source, " has no tensor ", name, " of shape ", wanted.at(name).sizes(),
                    ", which its architecture calls for. Use another copy of the model.");
  }
  return generator;
}

}  // namespace topgan::networks
