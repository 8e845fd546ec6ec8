#include "networks/vision_aided/discriminator.h"

#include <ATen/ATen.h>

#include <array>
#include <cmath>

#include "base/text.h"
#include "networks/generator.h"
#include "ops/bias_act.h"
#include "ops/conv2d.h"

namespace topgan::networks {
namespace {

// Deeper ones cost more and gained nothing, in bench/studies/README.md.
constexpr std::array<int64_t, 3> kTappedLayers = {2, 4, 6};
constexpr int64_t kHeadChannels = 96;
constexpr int64_t kFewestPatches = 4;
constexpr int64_t kMostPatches = 16;

// With weights of unit variance, which are scaled where they are used.
class HeadLayer {
 public:
  HeadLayer(Parameters& parameters, const std::string& name, int64_t inputs, int64_t size)
      : weight_(parameters.add(name + ".weight",
                               parameters.normal(name + ".weight", {kHeadChannels, inputs, size, size}))),
        bias_(parameters.add(name + ".bias", at::zeros({kHeadChannels}))),
        geometry_{.padding = {size / 2, size / 2},
                  .gain = 1 / std::sqrt(static_cast<double>(inputs * size * size))} {}

  at::Tensor operator()(const at::Tensor& x) const {
    return ops::bias_act(ops::conv2d(x, weight_, geometry_), {bias_},
                         {ops::Nonlinearity::kLeakyRelu, ops::kSqrt2});
  }

 private:
  at::Tensor weight_, bias_;
  ops::ConvGeometry geometry_;
};

// Nothing is normalised over the batch: that would hide from it how the fakes' mean differs from the reals'.
class Head {
 public:
  Head(Parameters& parameters, const std::string& name, int64_t inputs, int64_t label_dim)
      : projection_(parameters, name + ".projection", inputs, 1),
        residual_(parameters, name + ".residual", kHeadChannels, 3),
        out_weight_(
            parameters.add(name + ".out.weight", parameters.normal(name + ".out.weight", {kHeadChannels}))),
        out_bias_(parameters.add(name + ".out.bias", at::zeros({1}))) {
    if (label_dim > 0)
      embedding_ = parameters.add(name + ".embed.weight", at::zeros({label_dim, kHeadChannels}));
  }

  // Normalised tokens [N, patches², width] to logits [N, patches²].
  at::Tensor operator()(const at::Tensor& tokens, int64_t patches, const at::Tensor& labels) const {
    at::Tensor x = projection_(tokens.unflatten(1, {patches, patches}).permute({0, 3, 1, 2}));
    x = (x + residual_(x)).permute({0, 2, 3, 1}).flatten(1, 2);
    // A projection discriminator. Its unit length keeps the logits from growing with the weights.
    at::Tensor direction =
        embedding_.defined() ? (out_weight_ + labels.mm(embedding_)).unsqueeze(1) : out_weight_;
    direction = direction / direction.norm(2, -1, true);
    return (x * direction).sum(2) / ops::kSqrt2 + out_bias_;
  }

 private:
  HeadLayer projection_, residual_;
  at::Tensor out_weight_, out_bias_, embedding_;
};

class VisionAidedDiscriminator final : public Discriminator {
 public:
  VisionAidedDiscriminator(std::shared_ptr<const Dinov2> backbone, const ImageSpec& image,
                           const Compute& compute, uint64_t seed)
      : backbone_(std::move(backbone)),
        parameters_(compute, seed, "D_vision"),
        patches_(vision_aided_patches(image.size, backbone_->patch_side())),
        is_alpha_data_(image.is_alpha_data) {
    for (const int64_t layer : kTappedLayers) {
      layers_.push_back(std::min(layer, backbone_->depth()));
      heads_.emplace_back(parameters_, fmt::format("head{}", layers_.size()), backbone_->width(),
                          image.label_dim);
    }
    parameters_.pack();
  }

  // Normalised tokens [N, heads, patches², width].
  at::Tensor frozen_features(const at::Tensor& images) const override {
    const at::Tensor colours = is_alpha_data_
                                   ? images.narrow(1, 0, 3)
                                   : composited(images, /*background=*/1, /*black=*/-1, /*white=*/1);
    const at::Tensor tokens = at::stack(backbone_->patch_tokens(colours, layers_, patches_), 1);
    return at::layer_norm(tokens.to(parameters_.compute().real), {tokens.size(3)});
  }

  at::Tensor score(const at::Tensor& inputs, const at::Tensor& labels,
                   int64_t /*mbstd_group*/) const override {
    const std::vector<at::Tensor> tokens = inputs.unbind(1);
    std::vector<at::Tensor> logits;
    for (size_t i = 0; i < heads_.size(); ++i) logits.push_back(heads_[i](tokens[i], patches_, labels));
    return at::cat(logits, 1);
  }

  std::vector<FeatureMap> feature_maps() const override { return {}; }  // They are the backbone's.
  const Parameters& parameters() const override { return parameters_; }

 private:
  std::shared_ptr<const Dinov2> backbone_;
  Parameters parameters_;
  int64_t patches_;  // A side.
  bool is_alpha_data_;
  std::vector<int64_t> layers_;  // Of the backbone, one for each head.
  std::vector<Head> heads_;
};

}  // namespace

int64_t vision_aided_patches(ImageSize size, int64_t patch_side) {
  return std::clamp(size.longer_side() / patch_side, kFewestPatches, kMostPatches);
}

std::unique_ptr<Discriminator> make_vision_aided_discriminator(std::shared_ptr<const Dinov2> backbone,
                                                               const ImageSpec& image, const Compute& compute,
                                                               uint64_t seed) {
  return std::make_unique<VisionAidedDiscriminator>(std::move(backbone), image, compute, seed);
}

}  // namespace topgan::networks
