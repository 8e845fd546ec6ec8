// From one sample's random draws to the parameters of its transforms (Karras et al. 2020, appendix B).
#pragma once

#include "ops/backend/scalar_math.h"
#include "ops/backend/tensor_types.h"

namespace topgan::ops {

// Each transform is applied with probability multiplier × strength, so a multiplier of 0 turns it off.
struct AugmentSpec {
  double xflip = 0, rotate90 = 0, xint = 0;
  double scale = 0, rotate = 0, aniso = 0, xfrac = 0;
  double brightness = 0, contrast = 0, lumaflip = 0, hue = 0, saturation = 0;
  double imgfilter = 0, noise = 0, cutout = 0;

  double xint_max = 0.125;
  double scale_std = 0.2, rotate_max = 1, aniso_std = 0.2, xfrac_std = 0.125;
  double brightness_std = 0.2, contrast_std = 0.5, hue_max = 1, saturation_std = 1;
  double imgfilter_bands[4] = {1, 1, 1, 1};
  double imgfilter_std = 1, noise_std = 0.1, cutout_size = 0.5;
};

inline constexpr int kFilterBands = 4;

// A sample's draws have a row per transform: a gate and two uniform values, and two normal values.
enum Transform : uint8_t {
  kXflip,
  kRotate90,
  kXint,
  kScale,
  kRotateBefore,
  kAniso,
  kRotateAfter,
  kXfrac,
  kBrightness,
  kContrast,
  kLumaflip,
  kHue,
  kSaturation,
  kFirstBand,
  kNoise = kFirstBand + kFilterBands,
  kCutout,
  kTransforms,
};
inline constexpr int kUniformsPerTransform = 3;
inline constexpr int kNormalsPerTransform = 2;

// Where each result starts among a sample's parameters.
enum AugmentField : uint8_t {
  kMatrixField = 0,                         // [2, 3]: output position to input position
  kColourField = 6,                         // [3, 4]: a matrix, and an offset in its last column
  kBandField = 18,                          // The gain of each frequency band
  kNoiseField = kBandField + kFilterBands,  // The noise's standard deviation
  kCutoutField = kNoiseField + 1,           // The centre's x and y, and half the size
  kAugmentFields = kCutoutField + 3,
};

struct AugmentParameters {
  static constexpr const char* kName = "augment_parameters";

  AugmentSpec spec;
  int64_t samples, channels;
  Extent extent;
  const double* strength;
  const float* uniforms;  // [samples, kTransforms, kUniformsPerTransform]
  const float* normals;   // [samples, kTransforms, kNormalsPerTransform]
  double* parameters;     // [samples, kAugmentFields]
};

class SampleAugmenter {
 public:
  TOPGAN_INLINE SampleAugmenter(const AugmentParameters& batch, int64_t sample)
      : batch_(batch),
        uniforms_(batch.uniforms + sample * kTransforms * kUniformsPerTransform),
        normals_(batch.normals + sample * kTransforms * kNormalsPerTransform),
        out_(batch.parameters + sample * kAugmentFields) {}

  TOPGAN_INLINE void write() const {
    const AugmentSpec& spec = batch_.spec;
    write_matrix(out_ + kMatrixField);
    write_colour(out_ + kColourField);
    write_bands(out_ + kBandField);
    out_[kNoiseField] = std::fabs(normal(kNoise, spec.noise, spec.noise_std));
    out_[kCutoutField] = uniform(kCutout, 0);
    out_[kCutoutField + 1] = uniform(kCutout, 1);
    out_[kCutoutField + 2] = fires(kCutout, chance(spec.cutout)) ? spec.cutout_size / 2 : 0;
  }

 private:
  struct Turn {
    double sin, cos;
  };

  TOPGAN_INLINE static Turn half_turns(double count) {
#ifdef __CUDA_ARCH__
    return {sinpi(count), cospi(count)};
#else
    return {std::sin(count * M_PI), std::cos(count * M_PI)};
#endif
  }

  TOPGAN_INLINE double chance(double multiplier) const { return multiplier * *batch_.strength; }
  TOPGAN_INLINE double uniform(int transform, int axis) const {
    return uniforms_[transform * kUniformsPerTransform + 1 + axis];
  }
  TOPGAN_INLINE bool fires(int transform, double probability) const {
    return uniform(transform, -1) < probability;
  }

  // Each of these is 0 when the transform's gate stays shut.
  TOPGAN_INLINE double normal(int transform, double multiplier, double deviation, int axis = 0) const {
    return fires(transform, chance(multiplier))
               ? normals_[transform * kNormalsPerTransform + axis] * deviation
               : 0;
  }
  TOPGAN_INLINE double symmetric(int transform, double probability, double range, int axis = 0) const {
    return fires(transform, probability) ? (2 * uniform(transform, axis) - 1) * range : 0;
  }
  TOPGAN_INLINE double choice(int transform, double multiplier, int options) const {
    return fires(transform, chance(multiplier)) ? std::floor(uniform(transform, 0) * options) : 0;
  }

  // These multiply one row of the matrix from the right.
  TOPGAN_INLINE static void stretch(double* row, double x, double y) {
    row[0] *= x;
    row[1] *= y;
  }
  TOPGAN_INLINE static void shift(double* row, double x, double y) { row[2] += row[0] * x + row[1] * y; }
  TOPGAN_INLINE static void rotate(double* row, Turn turn) {
    const double first = row[0] * turn.cos + row[1] * turn.sin;
    row[1] = row[1] * turn.cos - row[0] * turn.sin;
    row[0] = first;
  }

  TOPGAN_INLINE void write_matrix(double* matrix) const {
    const AugmentSpec& spec = batch_.spec;
    const auto width = static_cast<double>(batch_.extent.width);
    const auto height = static_cast<double>(batch_.extent.height);
    const double scale = std::exp2(normal(kScale, spec.scale, spec.scale_std));
    const double aniso = std::exp2(normal(kAniso, spec.aniso, spec.aniso_std));
    // At least one of the two rotations fires with the transform's probability.
    const double rotation_chance = 1 - std::sqrt(clamp(1 - chance(spec.rotate), 0.0, 1.0));
    const int orientations = width == height ? 4 : 2;  // A quarter turn would not fit a rectangle.
    for (int64_t axis = 0; axis < 2; ++axis) {
      double row[3] = {axis == 0 ? 1.0 : 0.0, axis == 1 ? 1.0 : 0.0, 0};
      stretch(row, 1 - 2 * choice(kXflip, spec.xflip, 2), 1);
      rotate(row, half_turns(2 * choice(kRotate90, spec.rotate90, orientations) / orientations));
      shift(row, -std::rint(symmetric(kXint, chance(spec.xint), spec.xint_max, 0) * width),
            -std::rint(symmetric(kXint, chance(spec.xint), spec.xint_max, 1) * height));
      stretch(row, 1 / scale, 1 / scale);
      rotate(row, half_turns(symmetric(kRotateBefore, rotation_chance, spec.rotate_max)));
      stretch(row, 1 / aniso, aniso);
      rotate(row, half_turns(symmetric(kRotateAfter, rotation_chance, spec.rotate_max)));
      shift(row, -normal(kXfrac, spec.xfrac, spec.xfrac_std, 0) * width,
            -normal(kXfrac, spec.xfrac, spec.xfrac_std, 1) * height);
      for (int column = 0; column < 3; ++column) matrix[3 * axis + column] = row[column];
    }
  }

  // Every colour transform keeps the grey axis apart from the plane across it. Together they scale the axis
  // by `luma`, and turn the plane and scale it by `chroma`.
  TOPGAN_INLINE void write_colour(double* colour) const {
    const AugmentSpec& spec = batch_.spec;
    const double contrast = std::exp2(normal(kContrast, spec.contrast, spec.contrast_std));
    const double luma = contrast * (1 - 2 * choice(kLumaflip, spec.lumaflip, 2));
    const double chroma = contrast * std::exp2(normal(kSaturation, spec.saturation, spec.saturation_std));
    const Turn hue = half_turns(symmetric(kHue, chance(spec.hue), spec.hue_max));
    const double common = (luma - chroma * hue.cos) / 3;
    const double across = chroma * hue.sin / std::sqrt(3.0);
    for (int64_t row = 0; row < 3; ++row) {
      colour[4 * row + row] = batch_.channels == 1 ? luma : common + chroma * hue.cos;
      colour[4 * row + (row + 1) % 3] = common - across;
      colour[4 * row + (row + 2) % 3] = common + across;
      colour[4 * row + 3] = luma * normal(kBrightness, spec.brightness, spec.brightness_std);
    }
  }

  // Amplifying a band is followed by a rescaling that keeps the expected power of a natural image.
  TOPGAN_INLINE void write_bands(double* gains) const {
    const AugmentSpec& spec = batch_.spec;
    double rescaling = 1;
    for (int band = 0; band < kFilterBands; ++band) {
      const double multiplier = spec.imgfilter * spec.imgfilter_bands[band];
      const double gain = std::exp2(normal(kFirstBand + band, multiplier, spec.imgfilter_std));
      const double power = band == 0 ? 10.0 / 13 : 1.0 / 13;
      rescaling /= std::sqrt(1 + power * (gain * gain - 1));
      gains[band] = gain;
    }
    for (int band = 0; band < kFilterBands; ++band) gains[band] *= rescaling;
  }

  const AugmentParameters& batch_;
  const float* uniforms_;
  const float* normals_;
  double* out_;
};

}  // namespace topgan::ops
