// The boundary between LibTorch and the kernels. Kernels see only these plain structs, so they compile in
// seconds, once per instruction set, and under the tests' CUDA emulator.
//
// Images are dense and channels-last. `Type` is that of images; per-channel terms, noise and sums are float64
// beside float64 images, and float32 beside all others.
#pragma once

#include <cstdint>

#include "ops/activation.h"
#include "ops/augment_spec.h"

namespace topgan::ops {

enum class Type : uint8_t { kFloat32, kFloat64, kFloat16, kBfloat16 };

using Stream = void*;  // A cudaStream_t. CPU kernels ignore it.

struct Extent {
  int64_t height, width;
};

inline constexpr int kMaxScaledOutputs = 2;

// What the forward and backward pass of bias_act share. Null pointers stand for absent terms.
struct BiasActProblem {
  Type type;
  int64_t samples, pixels, channels;
  int64_t chunks;  // The pixels of a sample are cut into this many equal units of work.
  Activation activation;
  const void* x;
  const void* scale;  // [samples, channels]
  const void* bias;   // [channels]
  const void* noise;  // [samples, pixels], with noise_stride between samples
  int64_t noise_stride;
  const void* noise_strength;
  int outputs;
  const void* output_scales[kMaxScaledOutputs];  // [samples, channels]
};

struct BiasActForward {
  BiasActProblem problem;
  void* y[kMaxScaledOutputs];
};

// The per-channel sums of the backward pass. Each is the gradient of the term that it is named after.
enum BiasActSum : uint8_t { kBiasSum, kScaleSum, kNoiseStrengthSum, kOutputScaleSum };
inline constexpr int kBiasActSums = kOutputScaleSum + kMaxScaledOutputs;

struct BiasActBackward {
  BiasActProblem problem;
  // problem.x is the output, not the input. That is enough for a piecewise linear activation whose only term
  // is a bias, and then kBiasSum is the only sum.
  bool from_output;
  const void* dy[kMaxScaledOutputs];
  void* dx;    // May be null.
  void* sums;  // [samples, chunks, 1 or kBiasActSums, channels]; may be null.
};

inline constexpr int kMaxTaps = 32;

// y[i] = Σ_j taps[j] · s[i · down + j − pad], where s is x with up − 1 zeros after each sample.
struct FirAxis {
  int up, down, pad, size;
  double taps[kMaxTaps];
};

struct Upfirdn2d {
  Type type;
  int64_t samples, channels;
  Extent in, out;
  FirAxis vertical, horizontal;
  const void* x;
  void* y;
};

// Samples `image` into `grid`, or, as the adjoint, spreads `grid` over `image`. See formulas/warp.h.
struct Warp {
  Type type;
  int64_t samples, channels;
  Extent extent;         // Of the image.
  const void* matrices;  // [samples, 2, 3]
  bool adjoint;
  const void* source;
  void* target;
};

enum class ConvOperand : uint8_t { kInput, kWeight, kOutput };

// y = gain · (x ⋆ weight) in float32, solved for one operand: 3×3 with a stride of 1 or 2, or 1×1 with
// neither stride nor padding. The weight is channels-last, or the transpose of that. x is covered by the
// kernel's positions.
struct Convolution {
  ConvOperand wanted;
  int64_t samples, inputs, outputs;
  Extent in, out, padding;
  int64_t size, stride;
  int64_t input_stride, output_stride, tap_stride;  // Of the weight.
  float gain;
  Type type;  // Of x and y: float32, or for 3×3 also bfloat16.
  void* x;
  float* weight;
  void* y;
};

enum class Distribution : uint8_t { kUniform, kNormal };

struct RandomFill {
  Distribution distribution;
  uint64_t key;
  const int64_t* step;
  int64_t first_sample, samples, values_per_sample;
  float* values;
};

struct AdamUpdate {
  Type type;  // Float32 or float64.
  int64_t size;
  double learning_rate, beta2, bias_correction, epsilon;
  void* parameters;
  void* gradients;
  void* second_moments;
  int64_t* non_finite;  // The count is added to it.
};

struct AugmentParameters {
  AugmentSpec spec;
  int64_t samples, channels;
  Extent extent;
  const double* strength;
  const float* uniforms;
  const float* normals;
  double* parameters;  // See formulas/augment_parameters.h for the three layouts.
};

// The kernels of one kind of processor.
struct Kernels {
  const char* name;
  int64_t (*bias_act_chunks)(int64_t samples, int64_t pixels, int64_t channels);
  void (*bias_act_forward)(const BiasActForward&, Stream);
  void (*bias_act_backward)(const BiasActBackward&, Stream);
  void (*upfirdn2d)(const Upfirdn2d&, Stream);
  void (*warp)(const Warp&, Stream);
  void (*random_fill)(const RandomFill&, Stream);
  void (*adam_update)(const AdamUpdate&, Stream);
  void (*augment_parameters)(const AugmentParameters&, Stream);
  void (*convolution)(const Convolution&, Stream);  // Null where a library does better.
};

}  // namespace topgan::ops
