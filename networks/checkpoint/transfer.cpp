#include "networks/checkpoint/transfer.h"

#include <ATen/ATen.h>

#include <set>

#include "base/text.h"

namespace topgan::networks {
namespace {

// G_ema would repeat all that is said of G, and the filters are constants.
bool is_worth_naming(const std::string& name) {
  return !name.starts_with("G_ema.") && !name.ends_with(".resample_filter");
}

// The tensors `picked` from `all`, with each block or layer that is picked whole under its own name.
std::string name_layers(const std::vector<std::string>& picked, const NamedTensors& all) {
  const auto is_picked_whole = [&](const std::string& prefix) {
    for (auto item = all.lower_bound(prefix); item != all.end() && item->first.starts_with(prefix); ++item) {
      if (is_worth_naming(item->first) && !std::ranges::binary_search(picked, item->first)) return false;
    }
    return true;
  };
  std::set<std::string> layers;
  for (const std::string& name : picked) {
    size_t end = name.find('.');
    while (end != std::string::npos && !is_picked_whole(name.substr(0, end + 1)))
      end = name.find('.', end + 1);
    if (is_worth_naming(name)) layers.insert(name.substr(0, end));
  }
  return join(layers, ", ");
}

// Labels widen the mapping's first layer. A new one would scramble all that the later layers have learned, so
// the columns for z are kept, scaled against the layer's 1/√inputs, and those for new labels start at zero.
at::Tensor with_inputs(const at::Tensor& weight, int64_t z_dim, int64_t inputs) {
  const double scale = std::sqrt(static_cast<double>(inputs) / static_cast<double>(weight.size(1)));
  return at::constant_pad_nd(weight.slice(1, 0, z_dim) * scale, {0, inputs - z_dim});
}

}  // namespace

std::vector<std::string> transfer_weights(const Model& model, const NamedTensors& to) {
  std::vector<std::string> lines;
  NamedTensors from = model.tensors;
  for (const std::string name : {"G.mapping.fc0.weight", "G_ema.mapping.fc0.weight"}) {
    if (!from.contains(name) || !to.contains(name) || from[name].dim() != 2 ||
        from[name].size(1) == to.at(name).size(1))
      continue;
    from[name] = with_inputs(from[name], model.architecture.generator.z_dim, to.at(name).size(1));
    if (is_worth_naming(name)) lines.push_back("Copied without its inputs for labels: " + name);
  }
  const CopyReport report = copy_tensors(from, to);
  if (const std::string added = name_layers(report.missing, to); !added.empty()) {
    lines.push_back("New, as the model has nothing that fits: " + added);
  }
  if (const std::string dropped = name_layers(report.unused, from); !dropped.empty()) {
    lines.push_back("Dropped from the model: " + dropped);
  }
  return lines;
}

}  // namespace topgan::networks
