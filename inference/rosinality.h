// The generator of rosinality/stylegan2-pytorch, which many encoders and editors load.
#pragma once

#include <filesystem>

#include "networks/checkpoint/model.h"

namespace topgan::inference {

// Writes a torch file with `g_ema` and `latent_avg`, and returns lines on the settings that load it.
// Throws UserError, with every reason, for a model that the layout can't hold.
std::string export_rosinality(const networks::Model& model, const std::filesystem::path& path);

}  // namespace topgan::inference
