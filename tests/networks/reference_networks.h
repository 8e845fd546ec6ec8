// The reference data's networks, in this project's terms.
#pragma once

#include "networks/architecture.h"
#include "networks/parameters.h"
#include "tests/support/tensors.h"

namespace topgan::testing {

inline networks::BlocksSpec blocks_from(const nlohmann::json& arguments,
                                        const std::string& default_topology) {
  const std::map<std::string, networks::Topology> topologies = {{"orig", networks::Topology::kOrig},
                                                                {"skip", networks::Topology::kSkip},
                                                                {"resnet", networks::Topology::kResnet}};
  networks::BlocksSpec blocks{topologies.at(arguments.value("architecture", default_topology)),
                              arguments.at("channel_base"), arguments.at("channel_max")};
  if (arguments.contains("conv_clamp")) blocks.conv_clamp = arguments.at("conv_clamp").get<double>();
  return blocks;
}

inline networks::Architecture architecture_of(const ReferenceFile& file) {
  const nlohmann::json& g = file.settings().at("G_kwargs");
  const nlohmann::json& d = file.settings().at("D_kwargs");
  return {{g.at("img_resolution"), g.at("img_channels"), g.at("c_dim")},
          {g.at("z_dim"),
           g.at("w_dim"),
           {g.at("mapping_kwargs").at("num_layers")},
           blocks_from(g.at("synthesis_kwargs"), "skip")},
          {.blocks = blocks_from(d, "resnet"),
           .mbstd_channels = d.at("epilogue_kwargs").value("mbstd_num_channels", 1)}};
}

inline int64_t mbstd_group_of(const ReferenceFile& file, int64_t batch) {
  return std::min(file.settings().at("D_kwargs").at("epilogue_kwargs").at("mbstd_group_size").get<int64_t>(),
                  batch);
}

// The reference data's groups are strided, and this project's are consecutive.
inline at::Tensor regrouped(const at::Tensor& batch, int64_t group) {
  return batch.defined() ? batch.unflatten(0, {group, -1}).transpose(0, 1).flatten(0, 1) : batch;
}

// Both sides must have just the same names.
inline void load(const networks::NamedTensors& from, const networks::NamedTensors& to) {
  ASSERT_EQ(from.size(), to.size());
  for (const auto& [name, tensor] : to) {
    ASSERT_TRUE(from.contains(name)) << name;
    ASSERT_EQ(from.at(name).sizes(), tensor.sizes()) << name;
    if (name.ends_with("resample_filter")) {
      EXPECT_TRUE(is_close(tensor, from.at(name), 0));
    }
    tensor.copy_(from.at(name));
  }
}

}  // namespace topgan::testing
