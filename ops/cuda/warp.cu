// Both directions gather. The adjoint finds the grid points that touch its pixel by inverting the matrix, so
// it needs no atomics. A block covers a 16×16 tile, which keeps its reads together whatever the rotation.
#include "ops/cuda/launch.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int kTile = 16;
constexpr int kChannelsPerThread = 3;
constexpr int kPaddedTaps = kWarpTaps + 3;  // With zeros at −2, −1 and 12, which windows reach.

template <class Real>
struct Problem {
  Warp warp;
  Extent grid, target;
  Real taps[kPaddedTaps];
};

template <class Real>
struct Gatherer {
  using Position = typename WarpAxis<Real>::Position;

  const Real* taps;
  int64_t channels;
  const Real* source;  // At this sample's first pixel, and this thread's first channel.
  int used_channels;
  Real sums[kChannelsPerThread] = {};

  __device__ Real weight(Position position, int pixel) const {
    const int tap = clamp(position.tap_of(pixel), -2, kWarpTaps) + 2;
    return tap + 1 < kPaddedTaps ? position.weight * taps[tap] + position.next_weight * taps[tap + 1] : 0;
  }

  __device__ void add(int64_t pixel, Real factor) {
    for (int i = 0; i < kChannelsPerThread; ++i) {
      if (i < used_channels) sums[i] += factor * source[pixel * channels + i];
    }
  }

  __device__ void sample(const WarpAxis<Real>& x_axis, const WarpAxis<Real>& y_axis, int row, int column) {
    const Position x = x_axis.at(row, column);
    const Position y = y_axis.at(row, column);
    Real across[kWarpWindow];
    for (int j = 0; j < kWarpWindow; ++j) across[j] = weight(x, x.first_pixel() + j);
    for (int pixel_y = y.first_pixel(); pixel_y < y.first_pixel() + kWarpWindow; ++pixel_y) {
      const int64_t source_y = y_axis.source_of(pixel_y);
      if (source_y < 0) continue;
      const Real down = weight(y, pixel_y);
#pragma unroll
      for (int j = 0; j < kWarpWindow; ++j) {
        const int source_x = x_axis.source_of(x.first_pixel() + j);
        if (source_x >= 0) add(source_y * x_axis.size + source_x, down * across[j]);
      }
    }
  }

  struct Range {
    int begin, end;
  };

  // The whole axis if the bounds are not finite, as they are for a singular matrix.
  __device__ static Range around(Real centre, Real radius, int64_t size) {
    const auto limit = static_cast<Real>(size);
    return {static_cast<int>(clamp<Real>(centre - radius, 0, limit)),
            static_cast<int>(limit - std::floor(clamp<Real>(limit - (centre + radius + 1), 0, limit)))};
  }

  // Adds the grid points whose windows hold a pixel of the reflected image.
  __device__ void spread(const WarpAxis<Real>& x_axis, const WarpAxis<Real>& y_axis, Extent grid, int pixel_y,
                         int pixel_x) {
    // Those points lie within this distance of 2 · pixel + ½, with a little to spare for rounding.
    constexpr Real kReach = 6.55;
    const Real inverse = 1 / (x_axis.per_column * y_axis.per_row - x_axis.per_row * y_axis.per_column);
    const Real x = static_cast<Real>(2 * pixel_x) + Real{0.5} - x_axis.offset;
    const Real y = static_cast<Real>(2 * pixel_y) + Real{0.5} - y_axis.offset;
    const Real reach = kReach * std::fabs(inverse);
    const Range columns = around((y_axis.per_row * x - x_axis.per_row * y) * inverse,
                                 reach * (std::fabs(y_axis.per_row) + std::fabs(x_axis.per_row)), grid.width);
    const Range rows =
        around((x_axis.per_column * y - y_axis.per_column * x) * inverse,
               reach * (std::fabs(x_axis.per_column) + std::fabs(y_axis.per_column)), grid.height);
    for (int row = rows.begin; row < rows.end && columns.begin < columns.end; ++row) {
      for (int column = columns.begin; column < columns.end; ++column) {
        const Real factor = weight(x_axis.at(row, column), pixel_x) * weight(y_axis.at(row, column), pixel_y);
        if (factor != 0) add(row * grid.width + column, factor);
      }
    }
  }

  // A pixel shows up to three times on each axis: itself, and reflected about each edge that it is not on.
  __device__ void spread_reflections(const WarpAxis<Real>& x_axis, const WarpAxis<Real>& y_axis, Extent grid,
                                     int row, int column) {
    const auto copy = [](const WarpAxis<Real>& axis, int pixel, int which) {
      return which == 0 ? pixel : (which == 1 ? 0 : axis.last_reflected()) - pixel;
    };
    for (int which = 0; which < 9; ++which) {
      const int pixel_y = copy(y_axis, row, which / 3);
      const int pixel_x = copy(x_axis, column, which % 3);
      if ((which / 3 > 0 && pixel_y == row) || (which % 3 > 0 && pixel_x == column)) continue;
      spread(x_axis, y_axis, grid, pixel_y, pixel_x);
    }
  }
};

template <class Real, bool kAdjoint>
__global__ void __launch_bounds__(kBlockThreads, 1) gather(const __grid_constant__ Problem<Real> args) {
  // Threads index the taps differently, which constant memory would serve one after another.
  __shared__ Real taps[kPaddedTaps];
  if (threadIdx.x < kPaddedTaps) taps[threadIdx.x] = args.taps[threadIdx.x];
  __syncthreads();

  const Warp& problem = args.warp;
  const int column = static_cast<int>(blockIdx.x * kTile + threadIdx.x % kTile);
  const int row = static_cast<int>(blockIdx.y * kTile + threadIdx.x / kTile);
  if (column >= args.target.width || row >= args.target.height) return;
  const Extent source = kAdjoint ? args.grid : problem.extent;
  for (int64_t sample = blockIdx.z; sample < problem.samples; sample += gridDim.z) {
    const Real* matrix = static_cast<const Real*>(problem.matrices) + sample * 6;
    const WarpAxis<Real> x_axis(matrix, problem.extent.width, problem.extent);
    const WarpAxis<Real> y_axis(matrix + 3, problem.extent.height, problem.extent);
    const Real* from =
        static_cast<const Real*>(problem.source) + sample * source.height * source.width * problem.channels;
    Real* to = static_cast<Real*>(problem.target) +
               ((sample * args.target.height + row) * args.target.width + column) * problem.channels;
    for (int64_t channel = 0; channel < problem.channels; channel += kChannelsPerThread) {
      const auto used = static_cast<int>(min<int64_t>(problem.channels - channel, kChannelsPerThread));
      Gatherer<Real> gatherer{taps, problem.channels, from + channel, used};
      if constexpr (kAdjoint) {
        gatherer.spread_reflections(x_axis, y_axis, args.grid, row, column);
      } else {
        gatherer.sample(x_axis, y_axis, row, column);
      }
      for (int i = 0; i < kChannelsPerThread; ++i) {
        if (i < used) to[channel + i] = gatherer.sums[i];
      }
    }
  }
}

}  // namespace

void warp(const Warp& args, Stream stream) {
  const Extent grid{warp_grid_size(args.extent.height), warp_grid_size(args.extent.width)};
  const Extent target = args.adjoint ? args.extent : grid;
  with_real_type(args.type, [&](auto element) {
    using Real = decltype(element);
    Problem<Real> problem{args, grid, target, {}};
    for (int j = 0; j < kPaddedTaps; ++j) problem.taps[j] = static_cast<Real>(2 * warp_tap(j - 2));
    launch(args.adjoint ? gather<Real, true> : gather<Real, false>,
           blocks(ceil_div(target.width, kTile), ceil_div(target.height, kTile),
                  min(args.samples, kMaxBlocksYZ)),
           stream, problem);
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
