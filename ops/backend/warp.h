// The warp reflects an image out to three times its size, upsamples it by 2 with a 12-tap filter, and samples
// that bilinearly on a grid. The kernels do all three at once, and never store more than a tile of the
// upsampled image.
#pragma once

#include "ops/backend/scalar_math.h"
#include "ops/backend/tensor_types.h"

namespace topgan::ops {

// Samples an image into a grid, or, as the adjoint, spreads the grid over the image.
struct Warp {
  static constexpr const char* kName = "warp";

  Type type;  // Float32 or float64.
  int64_t samples, channels;
  Extent extent;         // Of the image.
  const void* matrices;  // [samples, 2, 3]
  bool adjoint;
  const void* source;
  void* target;
};

inline constexpr int kWarpTaps = 12;
inline constexpr int kWarpWindow = 7;  // The pixels along one axis that a grid point depends on.

// Tap kWarpDelay + u − 2p joins pixel p to the upsampled point u.
inline constexpr int kWarpDelay = 5;

// The sym6 wavelet's low-pass filter, scaled to sum to 1.
TOPGAN_INLINE constexpr double warp_tap(int index) {
  constexpr double kSym6[kWarpTaps] = {0.015404109327027373, 0.0034907120842174702, -0.11799011114819057,
                                       -0.048311742585633,   0.4910559419267466,    0.787641141030194,
                                       0.3379294217276218,   -0.07263752278646252,  -0.021060292512300564,
                                       0.04472490177066578,  0.0017677118642428036, -0.007800708325034148};
  return index >= 0 && index < kWarpTaps ? kSym6[index] / M_SQRT2 : 0;
}

// With the gain that makes up for the inserted zeros.
template <class Real>
TOPGAN_INLINE constexpr Real upsampling_tap(int index) {
  return static_cast<Real>(2 * warp_tap(index));
}

// Of those that an upsampled point is joined to.
TOPGAN_INLINE constexpr int warp_first_pixel(int point) { return (point - kWarpDelay) >> 1; }

// The grid has twice the image's density, and a border for the filter that brings it back down.
TOPGAN_INLINE constexpr int64_t warp_grid_size(int64_t image_size) { return 2 * image_size + kWarpTaps; }

// Takes a grid point to its position along one axis of the upsampled image, where pixel p lies at 2p.
template <class Real>
struct WarpAxis {
  Real per_column, per_row, offset;
  int size;

  // `matrix_row` is this axis's row of the sample's matrix.
  TOPGAN_INLINE WarpAxis(const Real* matrix_row, int64_t image_size, Extent extent)
      : per_column(matrix_row[0]), per_row(matrix_row[1]), size(static_cast<int>(image_size)) {
    offset = 2 * matrix_row[2] + static_cast<Real>(size - 1) +
             per_column * static_cast<Real>(1 - static_cast<int>(warp_grid_size(extent.width) >> 1)) +
             per_row * static_cast<Real>(1 - static_cast<int>(warp_grid_size(extent.height) >> 1));
  }

  // A position as the two upsampled points around it, with their bilinear weights.
  struct Position {
    int point;
    Real weight, next_weight;
  };

  TOPGAN_INLINE Position at(int row, int column) const {
    const Real exact = per_column * static_cast<Real>(column) + (per_row * static_cast<Real>(row) + offset);
    const Real position = clamp<Real>(exact, 2 * first_reflected() - 2, 2 * last_reflected() + 2);
    const Real whole = std::floor(position);
    const int point = static_cast<int>(whole);
    return {point, has_point(point) ? 1 - (position - whole) : 0,
            has_point(point + 1) ? position - whole : 0};
  }

  // The upsampled image is black beyond the reflection.
  TOPGAN_INLINE bool has_point(int point) const {
    return static_cast<unsigned>(point - 2 * first_reflected()) <
           static_cast<unsigned>(2 * (last_reflected() - first_reflected() + 1));
  }

  TOPGAN_INLINE int first_reflected() const { return 1 - size; }
  TOPGAN_INLINE int last_reflected() const { return 2 * size - 2; }

  // The image pixel that shows at a position of the reflected image, or −1 beyond it.
  TOPGAN_INLINE int source_of(int pixel) const {
    if (pixel < first_reflected() || pixel > last_reflected()) return -1;
    return pixel < 0 ? -pixel : min(pixel, last_reflected() - pixel);
  }
};

}  // namespace topgan::ops
