// The layers that both networks use. Weights are stored with unit variance and scaled where they are used,
// which equalises their learning rates.
#pragma once

#include <string>
#include <vector>

#include "networks/parameters.h"
#include "networks/stylegan2/spec.h"
#include "ops/activation.h"
#include "ops/branches.h"
#include "ops/conv2d_resample.h"
#include "ops/scale_weights.h"

namespace topgan::networks::stylegan2 {

inline constexpr double kSqrtHalf = 1 / ops::kSqrt2;  // The gain of each branch of a residual block.

// The low-pass filter of every change of resolution.
const ops::Filter& resample_filter();

// Snapshots list that filter under every block and convolution, as the Python trainer's do.
void add_resample_filter(Parameters& parameters, const std::string& owner);

// For a square kernel that keeps the size, apart from the given factors.
ops::Resampling resampling(int64_t kernel, int64_t up, int64_t down);

ops::Activation leaky_relu(double gain = 1, std::optional<double> clamp = {});

// The blocks of one network, by their numbers.
struct Blocks {
  // Throws UserError, with the reason alone, if a block would have no channels.
  Blocks(const ConvolutionsSpec& given, const ImageSpec& pictures, const Pyramid& sizes,
         const Compute& compute);

  int64_t channels(int64_t block) const { return channels_at(convolutions, block); }
  at::ScalarType type(int64_t block) const { return block >= first_half_block ? half : real; }
  std::vector<FeatureMap> feature_maps() const;

  ConvolutionsSpec convolutions;
  ImageSpec image;
  Pyramid pyramid;
  at::ScalarType real, half;
  int64_t first_half_block;
};

struct LinearSpec {
  int64_t inputs, outputs;
  bool activated = true;
  double lr_multiplier = 1;
};

class Linear {
 public:
  Linear(Parameters& parameters, const std::string& name, const LinearSpec& spec);
  at::Tensor operator()(const at::Tensor& x) const;

 private:
  at::Tensor weight_, bias_;
  ops::Activation activation_;
};

struct Conv2dSpec {
  int64_t inputs, outputs, kernel;
  int64_t up = 1, down = 1;
  bool activated = true;  // If not, it has no bias and no clamp either.
  double gain = 1;
  std::optional<double> clamp;
  Parameters::Role role = Parameters::Role::kTrained;
};

struct Conv2d {
  Conv2d(Parameters& parameters, const std::string& name, const Conv2dSpec& spec);

  at::Tensor operator()(const at::Tensor& x) const;

  // The same for a 1×1 layer on an image, which makes features of this type.
  ops::Branches from_rgb(const at::Tensor& image, at::ScalarType features,
                         const std::optional<ops::Downsampling>& downsampling = {}) const;

  // The same layer, in the form that is fastest for features of this type.
  Conv2d for_features(at::ScalarType features) const;

  ops::WeightSpec weight_spec(at::ScalarType features) const { return {weight, features, weight_gain}; }

  at::Tensor weight, bias;
  ops::Resampling resampling;
  double weight_gain;
  ops::Activation activation;
};

// Latents, labels or both to one vector.
class Mapping {
 public:
  Mapping(Parameters& parameters, const MappingSpec& spec, int64_t z_dim, int64_t label_dim, int64_t outputs);
  at::Tensor operator()(const at::Tensor& z, const at::Tensor& labels) const;

 private:
  std::optional<Linear> embed_;
  std::vector<Linear> layers_;
};

}  // namespace topgan::networks::stylegan2
