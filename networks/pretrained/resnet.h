// A ResNet (He et al. 2016) from the files of the `timm` library, for its pooled features.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "networks/pretrained/model_folder.h"

namespace topgan::networks {

class ResNet {
 public:
  static const ModelFamily& family();

  // Throws Error if the folder holds no such model.
  ResNet(const std::filesystem::path& folder, at::Device device);

  // Bytes [N, C, H, W] on the device to features [N, 512 or 2048]. Pictures are resized whole to the model's
  // square, but enlarged at most three times: more would only cost time.
  at::Tensor features(const at::Tensor& pixels) const;

  // A digest of all that decides the features.
  std::string identity() const { return family().identity(folder_); }

 private:
  // With the batch normalisation that follows it folded in.
  struct Convolution {
    at::Tensor weight, bias;
    int64_t stride = 1;

    at::Tensor without_bias(const at::Tensor& x) const;
  };
  struct Block {
    std::vector<Convolution> branch;
    std::optional<Convolution> shortcut;

    at::Tensor operator()(const at::Tensor& input) const;
  };
  class Reader;

  at::Tensor stem(const at::Tensor& levels) const;

  std::filesystem::path folder_;
  int64_t input_side_ = 0;
  at::Tensor mean_, deviation_;
  Convolution stem_;
  std::vector<Block> blocks_;
  size_t early_blocks_ = 0;
};

}  // namespace topgan::networks
