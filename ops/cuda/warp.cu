// Both directions gather, so neither needs atomics. A block covers a 16×16 tile, which keeps its reads
// together whatever the rotation.
#include "ops/cuda/launch.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int kSide = 16;

// The upsampled points along one axis that a tile's pixels are joined to.
constexpr int kPoints = 2 * (kSide - 1) + kWarpTaps;

// blockIdx.x counts samples and groups of kChannels.
template <class Real, int kChannels>
struct WarpBlock {
  int channels;
  WarpAxis<Real> x_axis, y_axis;
  const Real* source;  // Both at the block's first channel in its sample.
  Real* target;

  __device__ explicit WarpBlock(const Warp& args) : WarpBlock(args, blockIdx.x / groups(args)) {}

 private:
  __device__ static unsigned groups(const Warp& args) {
    return static_cast<unsigned>(args.channels) / kChannels;
  }

  __device__ WarpBlock(const Warp& args, int64_t sample)
      : channels(static_cast<int>(args.channels)),
        x_axis(static_cast<const Real*>(args.matrices) + sample * 6, args.extent.width, args.extent),
        y_axis(static_cast<const Real*>(args.matrices) + sample * 6 + 3, args.extent.height, args.extent) {
    const int64_t channel = (blockIdx.x - sample * groups(args)) * kChannels;
    const int64_t pixels = args.extent.height * args.extent.width;
    const int64_t points = warp_grid_size(args.extent.height) * warp_grid_size(args.extent.width);
    source = static_cast<const Real*>(args.source) + sample * (args.adjoint ? points : pixels) * channels +
             channel;
    target = static_cast<Real*>(args.target) + sample * (args.adjoint ? pixels : points) * channels + channel;
  }
};

// The pixels along one axis that a grid point sees. Their weights are the taps, interpolated to its position.
template <class Real>
struct Window {
  int pixels[kWarpWindow];
  Real weights[kWarpWindow];

  __device__ Window(const WarpAxis<Real>& axis, int row, int column) {
    const auto position = axis.at(row, column);
    const bool odd = (position.point & 1) != 0;
    const Real shares[] = {odd ? position.weight : 0, odd ? position.next_weight : position.weight,
                           odd ? 0 : position.next_weight};
#pragma unroll
    for (int j = 0; j < kWarpWindow; ++j) {
      const int pixel = axis.source_of(warp_first_pixel(position.point) + j);
      Real weight = 0;
#pragma unroll
      for (int shift = 0; shift < 3; ++shift)
        weight += shares[shift] * upsampling_tap<Real>(10 + shift - 2 * j);
      weights[j] = pixel < 0 ? 0 : weight;
      pixels[j] = max(pixel, 0);
    }
  }
};

// Upsampling and interpolation at once: a separable sum over 7×7 pixels.
template <class Real, int kChannels>
__global__ void __launch_bounds__(kBlockThreads, sizeof(Real) == 4 ? 2 : 1)
    warp_forward(const __grid_constant__ Warp args) {
  const int column = static_cast<int>(blockIdx.y * kSide + threadIdx.x % kSide);
  const int row = static_cast<int>(blockIdx.z * kSide + threadIdx.x / kSide);
  const auto width = static_cast<int>(warp_grid_size(args.extent.width));
  if (column >= width || row >= warp_grid_size(args.extent.height)) return;
  const WarpBlock<Real, kChannels> block(args);
  const Window<Real> across(block.x_axis, row, column);
  const Window<Real> down(block.y_axis, row, column);
  Real sums[kChannels] = {};
#pragma unroll
  for (int i = 0; i < kWarpWindow; ++i) {
    const Real* line = advanced(block.source, down.pixels[i], block.x_axis.size * block.channels);
    Real filtered[kChannels] = {};
#pragma unroll
    for (int j = 0; j < kWarpWindow; ++j) {
      const Real* pixel = advanced(line, across.pixels[j], block.channels);
      for (int channel = 0; channel < kChannels; ++channel)
        filtered[channel] += across.weights[j] * pixel[channel];
    }
    for (int channel = 0; channel < kChannels; ++channel)
      sums[channel] += down.weights[i] * filtered[channel];
  }
  for (int channel = 0; channel < kChannels; ++channel)
    block.target[(row * width + column) * block.channels + channel] = sums[channel];
}

struct Interval {
  int begin, end;
};

// One row of the inverse map: from a position in the upsampled image to the grid's columns, or to its rows.
template <class Real>
struct InverseAxis {
  Real per_x, per_y, size;

  // The indices whose positions may lie within `distance` of (x, y) on both axes. That is all of them if the
  // bounds are not finite, as they are for a singular matrix.
  __device__ Interval near(Real x, Real y, Real distance) const {
    const Real centre = per_x * x + per_y * y;
    const Real radius = distance * (std::fabs(per_x) + std::fabs(per_y));
    const auto within = [&](Real index) {
      return static_cast<int>(std::fmin(std::fmax(index, Real{0}), size));
    };
    return {within(centre - radius + 1), static_cast<int>(size) - within(size - (centre + radius))};
  }
};

// The adjoint of the bilinear interpolation. It finds the grid points around an upsampled point by inverting
// the matrix.
template <class Real, int kChannels>
class GridGatherer {
 public:
  __device__ GridGatherer(const WarpBlock<Real, kChannels>& block, Extent extent)
      : block_(block), width_(static_cast<int>(warp_grid_size(extent.width))) {
    const WarpAxis<Real>& x = block.x_axis;
    const WarpAxis<Real>& y = block.y_axis;
    const Real inverse = 1 / (x.per_column * y.per_row - x.per_row * y.per_column);
    columns_ = {y.per_row * inverse, -x.per_row * inverse, static_cast<Real>(width_)};
    rows_ = {-y.per_column * inverse, x.per_column * inverse,
             static_cast<Real>(static_cast<int>(warp_grid_size(extent.height)))};
  }

  // Whether the grid may touch the kPoints × kPoints points from there on.
  __device__ bool reaches(int top, int left) const {
    constexpr Real kMiddle = (kPoints - 1) / 2.0;
    const Real x = static_cast<Real>(left) + kMiddle - block_.x_axis.offset;
    const Real y = static_cast<Real>(top) + kMiddle - block_.y_axis.offset;
    const Interval columns = columns_.near(x, y, kMiddle + 1);
    const Interval rows = rows_.near(x, y, kMiddle + 1);
    return columns.begin < columns.end && rows.begin < rows.end;
  }

  __device__ void gather(int point_y, int point_x, Real* sums) const {
    const WarpAxis<Real>& x_axis = block_.x_axis;
    const WarpAxis<Real>& y_axis = block_.y_axis;
    if (!x_axis.has_point(point_x) || !y_axis.has_point(point_y)) return;
    const Real x = static_cast<Real>(point_x) - x_axis.offset;
    const Real y = static_cast<Real>(point_y) - y_axis.offset;
    const Interval columns = columns_.near(x, y, 1);
    const Interval rows = rows_.near(x, y, 1);
#pragma unroll 1
    for (int row = rows.begin; row < rows.end; ++row) {
      const Real row_x = x_axis.per_row * static_cast<Real>(row) - x;
      const Real row_y = y_axis.per_row * static_cast<Real>(row) - y;
      const Real* line = advanced(block_.source, row, width_ * block_.channels);
#pragma unroll 1
      for (int column = columns.begin; column < columns.end; ++column) {
        const Real* point = advanced(line, column, block_.channels);
        const auto at = static_cast<Real>(column);
        const Real weight = tent(x_axis.per_column * at + row_x) * tent(y_axis.per_column * at + row_y);
        for (int channel = 0; channel < kChannels; ++channel) sums[channel] += weight * point[channel];
      }
    }
  }

 private:
  __device__ static Real tent(Real distance) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<Real, float>) return __saturatef(1 - fabsf(distance));  // One instruction.
#endif
    return std::fmax(Real{0}, 1 - std::fabs(distance));
  }

  const WarpBlock<Real, kChannels>& block_;
  int width_;
  InverseAxis<Real> columns_, rows_;
};

// A pixel shows up to three times on each axis: itself, and reflected about each edge that it is not on.
constexpr int kCopies = 3 * 3;

struct Reflection {
  int first_point;  // Of the upsampled points that the tile's copy is joined to.
  int index;        // Of this thread's pixel within that copy.
  bool counts;

  __device__ Reflection(int which, int size, int tile, int within) {
    const int first = tile * kSide;
    const int edge = which == 1 ? 0 : size - 1;
    first_point = 2 * (which == 0 ? first : 2 * edge - (first + kSide - 1)) - kWarpDelay;
    index = which == 0 ? within : kSide - 1 - within;
    counts = which == 0 || first + within != edge;
  }
};

template <class Real>
__device__ Real downsampled(const Real* first, int stride) {
  Real sum = 0;
#pragma unroll
  for (int tap = 0; tap < kWarpTaps; ++tap) sum += first[tap * stride] * upsampling_tap<Real>(tap);
  return sum;
}

// For each copy of its tile that the grid reaches, a block gathers the upsampled points into shared memory,
// and filters them down along each axis in turn.
template <class Real, int kChannels>
__global__ void __launch_bounds__(kBlockThreads, 1) warp_adjoint(const __grid_constant__ Warp args) {
  __shared__ Real points[kChannels][kPoints * kPoints];
  __shared__ Real halfway[kChannels][kSide * kPoints];
  const WarpBlock<Real, kChannels> block(args);
  const GridGatherer<Real, kChannels> gatherer(block, args.extent);
  const int thread = static_cast<int>(threadIdx.x);
  const auto across_of = [&](int copy) {
    return Reflection(copy % 3, block.x_axis.size, static_cast<int>(blockIdx.y), thread % kSide);
  };
  const auto down_of = [&](int copy) {
    return Reflection(copy / 3, block.y_axis.size, static_cast<int>(blockIdx.z), thread / kSide);
  };
  __shared__ bool reached[kCopies];
  if (thread < kCopies)
    reached[thread] = gatherer.reaches(down_of(thread).first_point, across_of(thread).first_point);
  __syncthreads();

  Real sums[kChannels] = {};
#pragma unroll 1
  for (int copy = 0; copy < kCopies; ++copy) {
    if (!reached[copy]) continue;
    const Reflection across = across_of(copy);
    const Reflection down = down_of(copy);
#pragma unroll 1
    for (unsigned at = threadIdx.x; at < kPoints * kPoints; at += kBlockThreads) {
      Real values[kChannels] = {};
      gatherer.gather(down.first_point + static_cast<int>(at / kPoints),
                      across.first_point + static_cast<int>(at % kPoints), values);
      for (int channel = 0; channel < kChannels; ++channel) points[channel][at] = values[channel];
    }
    __syncthreads();
#pragma unroll 1
    for (unsigned at = threadIdx.x; at < kSide * kPoints; at += kBlockThreads) {
      for (int channel = 0; channel < kChannels; ++channel)
        halfway[channel][at] = downsampled(&points[channel][at + at / kPoints * kPoints], kPoints);
    }
    __syncthreads();
    if (!across.counts || !down.counts) continue;
    for (int channel = 0; channel < kChannels; ++channel)
      sums[channel] += downsampled(&halfway[channel][down.index * kPoints + 2 * across.index], 1);
  }
  const int column = static_cast<int>(blockIdx.y) * kSide + thread % kSide;
  const int row = static_cast<int>(blockIdx.z) * kSide + thread / kSide;
  if (column >= block.x_axis.size || row >= block.y_axis.size) return;
  for (int channel = 0; channel < kChannels; ++channel)
    block.target[(row * block.x_axis.size + column) * block.channels + channel] = sums[channel];
}

template <class Real, int kChannels>
void launch_warp(const Warp& args, Stream stream) {
  const Extent grid{warp_grid_size(args.extent.height), warp_grid_size(args.extent.width)};
  check_sample_size(grid.height * grid.width * args.channels);
  const Extent target = args.adjoint ? args.extent : grid;
  launch(args.adjoint ? warp_adjoint<Real, kChannels> : warp_forward<Real, kChannels>,
         blocks(args.samples * args.channels / kChannels, ceil_div(target.width, kSide),
                ceil_div(target.height, kSide)),
         stream, args);
}

}  // namespace

void warp(const Warp& args, Stream stream) {
  if (args.type == Type::kFloat64) return launch_warp<double, 1>(args, stream);
  if (args.channels == 4) return launch_warp<float, 4>(args, stream);
  (args.channels % 3 == 0 ? launch_warp<float, 3> : launch_warp<float, 1>)(args, stream);
}

}  // namespace topgan::ops::TOPGAN_BACKEND
