// DINOv2 (Oquab et al. 2023), a vision transformer, from the files of the `transformers` library.
#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/progress.h"

namespace topgan::networks {

inline constexpr auto kDefaultDinov2 = "facebook/dinov2-small";

// The folder of a model. `source` is such a folder, or else a name on the Hugging Face hub, which is
// downloaded unless it is cached. Throws Error.
std::filesystem::path fetch_dinov2(const std::string& source, const io::Progress& progress = {});

// The name that fetch_dinov2 would download, if any.
std::optional<std::string> pending_dinov2(const std::string& source);

class Dinov2 {
 public:
  // Throws Error if the folder holds no such model.
  Dinov2(const std::filesystem::path& folder, at::Device device);
  Dinov2(Dinov2&&) noexcept;
  ~Dinov2();

  // Bytes [N, H, W, C] on the host to the final class tokens [N, width] on the device. The square pictures
  // are resized and cropped as the model's own image processor does it.
  at::Tensor features(const at::Tensor& pixels) const;

  // Images [N, C, H, W] in [−1, 1] on the device, resized whole to `patches` patches a side, to the tokens
  // [N, patches², width] that leave each of the layers, which count from 1 to depth(). Differentiable once.
  std::vector<at::Tensor> patch_tokens(const at::Tensor& images, const std::vector<int64_t>& layers,
                                       int64_t patches = 16) const;

  int64_t depth() const;

  // A digest of all that decides the features.
  std::string identity() const;

 private:
  struct Processor;
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace topgan::networks
