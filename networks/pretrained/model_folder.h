// The files of a pretrained network: a folder, which may come from the Hugging Face hub.
#pragma once

#include <ATen/core/Tensor.h>
#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/progress.h"
#include "io/safetensors.h"

namespace topgan::networks {

inline constexpr auto kConfigFile = "config.json";
inline constexpr auto kWeightsFile = "model.safetensors";

// A kind of network. A `source` is a folder with its files, or else a name on the hub.
struct ModelFamily {
  std::string title;
  std::string flag;  // That gives the source.
  std::string default_source;
  std::vector<std::string> files;

  // The folder, which is downloaded unless it is cached. Throws Error.
  std::filesystem::path fetch(const std::string& source, const io::Progress& progress = {}) const;

  // The name that fetch would download, if any.
  std::optional<std::string> pending(const std::string& source) const;

  // Runs `read`, and turns a failure into an Error that says what the folder should hold.
  void open(const std::filesystem::path& folder, const std::function<void()>& read) const;

  // A digest of the files.
  std::string identity(const std::filesystem::path& folder) const;
};

nlohmann::json read_model_settings(const std::filesystem::path& file);

// In float32. Throws UserError, with the reason alone, if it is missing or has another shape.
inline constexpr int64_t kAnySize = -1;
at::Tensor read_weight(const io::ArrayFile& file, const std::string& name, const std::vector<int64_t>& shape,
                       at::Device device);

}  // namespace topgan::networks
