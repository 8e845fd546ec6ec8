#pragma once

#include <set>

#include "networks/weights/model.h"

namespace topgan::networks {

// Drops all but these networks, such as "G_ema", and with it the means to continue the model's run.
inline void keep_networks(Model& model, const std::set<std::string>& names) {
  std::erase_if(model.tensors, [&](const auto& entry) {
    return !names.contains(entry.first.substr(0, entry.first.find('.')));
  });
  std::erase_if(model.metadata, [](const auto& entry) { return entry.first != kOriginKey; });
}

}  // namespace topgan::networks
