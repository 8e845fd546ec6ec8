#include "networks/pretrained/dinov2.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "networks/pretrained/transformer.h"

namespace topgan::networks {
namespace {

namespace fs = std::filesystem;

constexpr auto kProcessorFile = "preprocessor_config.json";
constexpr int64_t kLargestInputSide = 4096;

TransformerSpec transformer_spec(const nlohmann::json& config) {
  if (config.at("model_type") != "dinov2" || config.value("hidden_act", "gelu") != "gelu") {
    throw UserError("its {} describes another kind of model, {}.", kConfigFile,
                    config.at("model_type").dump());
  }
  return {.width = config.at("hidden_size"),
          .depth = config.at("num_hidden_layers"),
          .heads = config.at("num_attention_heads"),
          .patch = config.at("patch_size"),
          .epsilon = config.at("layer_norm_eps"),
          .is_gated = config.value("use_swiglu_ffn", false)};
}

}  // namespace

struct Dinov2::Processor {
  Processor(const nlohmann::json& config, int64_t patch, at::Device device)
      : resized(config.at("size").at("shortest_edge")), cropped(config.at("crop_size").at("height")) {
    if (cropped < patch || cropped > resized || resized > kLargestInputSide) {
      throw UserError("its crop must be from a patch to the resized picture, of at most {} pixels.",
                      kLargestInputSide);
    }
    const auto per_channel = [&](const char* name) {
      return at::tensor(config.at(name).get<std::vector<float>>()).view({3, 1, 1}).to(device);
    };
    mean = per_channel("image_mean");
    deviation = per_channel("image_std");
  }

  // From [0, 1]. Grey becomes three channels here.
  at::Tensor normalise(const at::Tensor& images) const { return (images - mean) / deviation; }

  int64_t resized;
  int64_t cropped;
  at::Tensor mean;
  at::Tensor deviation;
};

struct Dinov2::Parts {
  Parts(const fs::path& model_folder, at::Device device)
      : folder(model_folder),
        spec(transformer_spec(read_model_settings(folder / kConfigFile))),
        processor(read_model_settings(folder / kProcessorFile), spec.patch, device),
        transformer(spec, io::read_safetensors(folder / kWeightsFile), device) {}

  fs::path folder;
  TransformerSpec spec;
  Processor processor;
  Transformer transformer;
};

const ModelFamily& Dinov2::family() {
  static const ModelFamily family{
      "DINOv2", "dinov2", "facebook/dinov2-small", {kConfigFile, kProcessorFile, kWeightsFile}};
  return family;
}

Dinov2::Dinov2(const fs::path& folder, at::Device device) {
  family().open(folder, [&] { parts_ = std::make_unique<Parts>(folder, device); });
}

Dinov2::Dinov2(Dinov2&&) noexcept = default;
Dinov2::~Dinov2() = default;

at::Tensor Dinov2::features(const at::Tensor& pixels) const {
  const Processor& processor = parts_->processor;
  // In bytes, as the image processor does: it rounds and clips between the two passes of the filter.
  const at::Tensor resized =
      at::_upsample_bicubic2d_aa(pixels.permute({0, 3, 1, 2}), {processor.resized, processor.resized}, false);
  const int64_t margin = (processor.resized - processor.cropped) / 2;
  const at::Tensor crop = resized.narrow(2, margin, processor.cropped).narrow(3, margin, processor.cropped);
  const at::Tensor images = crop.to(processor.mean.device()).to(at::kFloat) / 255;
  return parts_->transformer.class_token(processor.normalise(images));
}

std::vector<at::Tensor> Dinov2::patch_tokens(const at::Tensor& images, const std::vector<int64_t>& layers,
                                             int64_t patches) const {
  const int64_t side = patches * parts_->spec.patch;
  // As matrices, since the filter's own gradient adds atomically on a GPU, and so would not repeat.
  const auto resizing = [&](int64_t size) {
    const at::Tensor identity = at::eye(size, images.options().dtype(at::kFloat)).view({1, 1, size, size});
    return at::_upsample_bicubic2d_aa(identity, {side, size}, false).view({side, size});
  };
  const at::Tensor resized =
      resizing(images.size(2)).matmul(images.to(at::kFloat).matmul(resizing(images.size(3)).t()));
  return parts_->transformer.patch_tokens(parts_->processor.normalise((resized + 1) / 2), layers);
}

int64_t Dinov2::depth() const { return parts_->spec.depth; }

int64_t Dinov2::width() const { return parts_->spec.width; }
double Dinov2::weight_bytes() const { return parts_->transformer.weight_bytes(); }
int64_t Dinov2::patch_side() const { return parts_->spec.patch; }

std::string Dinov2::identity() const { return family().identity(parts_->folder); }

}  // namespace topgan::networks
