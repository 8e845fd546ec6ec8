// The part of the reflected image that a sample's grid touches is laid out as one plane per channel, so that
// a row of a 7×7 window is one vector.
#include "ops/backend/backend.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int kWindowLanes = kWarpWindow + 1;

template <class Real>
class SampleWarp {
 public:
  using Window = Simd<Real, kWindowLanes>;
  using Weights = typename Window::Value;
  using Position = typename WarpAxis<Real>::Position;

  SampleWarp(const Warp& args, int64_t sample)
      : channels_(args.channels),
        extent_(args.extent),
        grid_{warp_grid_size(args.extent.height), warp_grid_size(args.extent.width)},
        x_axis_(static_cast<const Real*>(args.matrices) + sample * 6, args.extent.width, args.extent),
        y_axis_(static_cast<const Real*>(args.matrices) + sample * 6 + 3, args.extent.height, args.extent),
        columns_(reach(x_axis_)),
        rows_(reach(y_axis_)),
        plane_(int64_t{rows_.count} * columns_.count),
        patch_(static_cast<Real*>(thread_workspace(plane_ * channels_ * sizeof(Real)))) {
    for (int shift = 0; shift < 3; ++shift) {
      for (int j = 0; j < kWindowLanes; ++j)
        taps_[shift][j] = static_cast<Real>(2 * warp_tap(10 + shift - 2 * j));
    }
  }

  int64_t image_size() const { return extent_.height * extent_.width * channels_; }
  int64_t grid_size() const { return grid_.height * grid_.width * channels_; }

  void sample(const Real* image, Real* grid) const {
    clear_patch();
    for_patch([&](Real& patch, int64_t pixel) { patch = image[pixel]; });
    for_grid([&](int64_t point, const Real* window, Weights across, Weights down) TOPGAN_INLINE_LAMBDA {
      Weights sum{};
      for (int64_t j = 0; j < kWarpWindow; ++j) sum += Window::load(window + j * columns_.count) * down[j];
      sum *= across;
      const auto half = shuffle<0, 1, 2, 3>(sum, sum) + shuffle<4, 5, 6, 7>(sum, sum);
      const auto pair = half + shuffle<2, 3, 2, 3>(half, half);
      grid[point] = pair[0] + pair[1];
    });
  }

  void spread(const Real* grid, Real* image) const {
    clear_patch();
    for_grid([&](int64_t point, Real* window, Weights across, Weights down) TOPGAN_INLINE_LAMBDA {
      const Weights row = across * grid[point];
      for (int64_t j = 0; j < kWarpWindow; ++j) Window::add_to(window + j * columns_.count, row * down[j]);
    });
    std::memset(image, 0, image_size() * sizeof(Real));
    for_patch([&](const Real& patch, int64_t pixel) { image[pixel] += patch; });
  }

 private:
  struct Reach {
    int first, count;
  };

  // An affine map takes its extremes at the corners. One more pixel each way allows for rounding.
  Reach reach(const WarpAxis<Real>& axis) const {
    int first = axis.at(0, 0).first_pixel();
    int last = first;
    for (int corner = 1; corner < 4; ++corner) {
      const int pixel =
          axis.at(corner / 2 * (grid_.height - 1), corner % 2 * (grid_.width - 1)).first_pixel();
      first = min(first, pixel);
      last = max(last, pixel);
    }
    return {first - 1, last - first + 2 + kWindowLanes};
  }

  void clear_patch() const { std::memset(patch_, 0, plane_ * channels_ * sizeof(Real)); }

  // Calls visit(element of the patch, index of the image element that it reflects).
  template <class Visit>
  void for_patch(const Visit& visit) const {
    for (int row = 0; row < rows_.count; ++row) {
      const int64_t y = y_axis_.source_of(rows_.first + row);
      for (int column = 0; y >= 0 && column < columns_.count; ++column) {
        const int64_t x = x_axis_.source_of(columns_.first + column);
        for (int64_t channel = 0; x >= 0 && channel < channels_; ++channel) {
          visit(patch_[channel * plane_ + int64_t{row} * columns_.count + column],
                (y * extent_.width + x) * channels_ + channel);
        }
      }
    }
  }

  TOPGAN_INLINE Weights weights(Position position) const {
    const int shift = 1 - (position.point & 1);
    return taps_[shift] * position.weight + taps_[shift + 1] * position.next_weight;
  }

  // Calls visit(index of a grid element, its window in the patch, the window's weights on each axis).
  template <class Visit>
  void for_grid(const Visit& visit) const {
    int64_t point = 0;
    for (int row = 0; row < grid_.height; ++row) {
      for (int column = 0; column < grid_.width; ++column) {
        const Position x = x_axis_.at(row, column);
        const Position y = y_axis_.at(row, column);
        // The bounds only matter for a matrix that is not finite.
        const int64_t top = clamp(y.first_pixel() - rows_.first, 0, rows_.count - kWindowLanes);
        const int64_t left = clamp(x.first_pixel() - columns_.first, 0, columns_.count - kWindowLanes);
        const Weights across = weights(x);
        const Weights down = weights(y);
        for (int64_t channel = 0; channel < channels_; ++channel) {
          visit(point++, patch_ + channel * plane_ + top * columns_.count + left, across, down);
        }
      }
    }
  }

  int64_t channels_;
  Extent extent_, grid_;
  WarpAxis<Real> x_axis_, y_axis_;
  Reach columns_, rows_;
  int64_t plane_;
  Real* patch_;
  Weights taps_[3];
};

}  // namespace

void warp(const Warp& args, Stream /*stream*/) {
  with_real_type(args.type, [&]<class Real>(Real) {
    const auto* source = static_cast<const Real*>(args.source);
    auto* target = static_cast<Real*>(args.target);
#pragma omp parallel for
    for (int64_t sample = 0; sample < args.samples; ++sample) {
      const SampleWarp<Real> warper(args, sample);
      if (args.adjoint) {
        warper.spread(source + sample * warper.grid_size(), target + sample * warper.image_size());
      } else {
        warper.sample(source + sample * warper.image_size(), target + sample * warper.grid_size());
      }
    }
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
