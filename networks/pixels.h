#pragma once

#include <ATen/core/Tensor.h>

#include <cstring>

#include "io/image.h"

namespace topgan::networks {

// A generator's images [N, C, H, W] as bytes [N, H, W, C] on the host.
inline at::Tensor to_pixels(const at::Tensor& images) {
  const at::Tensor levels = images.detach().to(at::kFloat).mul(127.5).add_(128).clamp_(0, 255);
  return levels.to(at::kByte).permute({0, 2, 3, 1}).contiguous().cpu();
}

// Bytes [H, W, C] on the host.
inline io::Image to_image(const at::Tensor& pixels) {
  io::Image image({.width = pixels.size(1), .height = pixels.size(0), .channels = pixels.size(2)});
  std::memcpy(image.pixels.data(), pixels.contiguous().const_data_ptr(), image.pixels.size());
  return image;
}

}  // namespace topgan::networks
