#include "tests/networks/pretrained/tiny_networks.h"

#include <ATen/ATen.h>
#include <torch/csrc/jit/api/module.h>

#include "io/files.h"
#include "networks/checkpoint/tensor_bytes.h"

namespace topgan::testing {

namespace {

struct Dinov2Shape {
  int64_t width, depth, heads, patch, grid, resized, cropped;
};

void write_dinov2(const std::filesystem::path& folder, const Dinov2Shape& size, uint64_t seed) {
  const int64_t width = size.width;
  at::manual_seed(seed);
  std::map<std::string, at::Tensor> tensors = {
      {"embeddings.cls_token", at::randn({1, 1, width})},
      {"embeddings.position_embeddings", at::randn({1, 1 + size.grid * size.grid, width})}};
  const auto add_affine = [&](const std::string& name, at::IntArrayRef shape) {
    tensors[name + ".weight"] = shape.size() == 1 ? at::rand(shape) + 0.5 : at::randn(shape) / 4;
    tensors[name + ".bias"] = at::randn({shape[0]}) / 4;
  };
  add_affine("embeddings.patch_embeddings.projection", {width, 3, size.patch, size.patch});
  add_affine("layernorm", {width});
  for (int64_t index = 0; index < size.depth; ++index) {
    const std::string layer = fmt::format("encoder.layer.{}.", index);
    for (const char* name : {"attention.query", "attention.key", "attention.value", "output.dense"})
      add_affine(layer + "attention." + name, {width, width});
    add_affine(layer + "mlp.fc1", {4 * width, width});
    add_affine(layer + "mlp.fc2", {width, 4 * width});
    for (const char* number : {"1", "2"}) {
      add_affine(layer + "norm" + number, {width});
      tensors[layer + "layer_scale" + number + ".lambda1"] = at::rand({width});
    }
  }
  io::ArrayFile file;
  for (const auto& [name, tensor] : tensors) file.arrays[name] = networks::array_of(tensor);
  io::make_folders(folder);
  io::write_safetensors(folder / "model.safetensors", file);
  io::write_file(folder / "config.json",
                 fmt::format(R"({{"model_type": "dinov2", "hidden_size": {}, "num_hidden_layers": {},
      "num_attention_heads": {}, "patch_size": {}, "image_size": {}, "layer_norm_eps": 1e-6}})",
                             width, size.depth, size.heads, size.patch, size.patch * size.grid));
  io::write_file(folder / "preprocessor_config.json", fmt::format(R"({{"size": {{"shortest_edge": {0}}},
      "crop_size": {{"height": {1}, "width": {1}}}, "image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.3, 0.4]}})",
                                                                  size.resized, size.cropped));
}

}  // namespace

void write_tiny_dinov2(const std::filesystem::path& folder, uint64_t seed) {
  write_dinov2(folder, {16, 3, 2, 4, 5, 18, 16}, seed);
}

void write_random_dinov2_small(const std::filesystem::path& folder) {
  write_dinov2(folder, {384, 12, 6, 14, 37, 256, 224}, 0);
}

void write_tiny_resnet(const std::filesystem::path& folder) {
  constexpr int64_t kWidth = 8;
  at::manual_seed(0);
  std::map<std::string, at::Tensor> tensors;
  const auto add = [&](const std::string& convolution, const std::string& norm, int64_t inputs,
                       int64_t size) {
    tensors[convolution + ".weight"] = at::randn({kWidth, inputs, size, size}) / (std::sqrt(inputs) * size);
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"})
      tensors[norm + part] = at::rand({kWidth}) + 0.5;
  };
  add("conv1", "bn1", 3, 7);
  for (int block = 0; block < 8; ++block) {
    const std::string prefix = fmt::format("layer{}.{}.", (block / 2) + 1, block % 2);
    for (const char* number : {"1", "2"}) add(prefix + "conv" + number, prefix + "bn" + number, kWidth, 3);
    if (block > 0 && block % 2 == 0) add(prefix + "downsample.0", prefix + "downsample.1", kWidth, 1);
  }
  io::ArrayFile file;
  for (const auto& [name, tensor] : tensors) file.arrays[name] = networks::array_of(tensor);
  io::make_folders(folder);
  io::write_safetensors(folder / "model.safetensors", file);
  io::write_file(folder / "config.json", R"({"architecture": "resnet18",
      "pretrained_cfg": {"input_size": [3, 32, 32], "mean": [0.5, 0.4, 0.3], "std": [0.2, 0.3, 0.4]}})");
}

void write_tiny_detector(const std::filesystem::path& file, uint64_t seed, int largest_batch) {
  at::manual_seed(seed);
  torch::jit::Module module("TinyDetector");
  module.register_attribute("training", c10::BoolType::get(), false);
  module.register_attribute("largest_batch", c10::IntType::get(), largest_batch);
  module.register_parameter("filters", at::randn({8, 3, 3, 3}) / 3, false);
  module.register_parameter("classes", at::randn({8, 5}) * 3, false);
  module.define(R"(
def forward(self, img, return_features: bool = False, no_output_bias: bool = False,
            resize_images: bool = True, return_lpips: bool = False):
    assert img.size(0) <= self.largest_batch, "too many pictures"
    maps = torch.tanh(torch.conv2d(img.float() / 127.5 - 1, self.filters, None, [1, 1], [1, 1]))
    if return_lpips:
        return maps.flatten(1) / float(maps.size(2))
    features = maps.mean([2, 3])
    if return_features:
        return features
    return torch.softmax(features.mm(self.classes), 1)
)");
  module.save(file.string());
}

}  // namespace topgan::testing
