// The grid goes in tiles. The patch of the reflected image that a tile touches is upsampled along each axis
// in turn, and then interpolated. The adjoint takes the same steps backwards.
#include <initializer_list>

#include "ops/backend/backend.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int kTileSide = 40;  // Its patch then fits the first cache.
constexpr int kPixelLanes = 4;
constexpr int kPhaseTaps = kWarpTaps / 2;

// Along one axis, the upsampled points 2i − 1 and 2i both come from the pixels i − 3 to i + 2: one with the
// even taps, and one with the odd. A patch holds such pairs.
struct Pairs {
  int first, count;

  int pixels() const { return count + kPhaseTaps - 1; }
  int first_pixel() const { return warp_first_pixel(2 * first); }
  TOPGAN_INLINE int index_of(int point) const { return clamp(point + 1 - 2 * first, 0, 2 * count - 2); }
};

// target[i] = Σ_j taps[j] · source[i + j · stride], for one phase of the upsampling.
template <class Real>
void upsample_phase(int phase, const Real* source, int64_t stride, Real* target, int64_t length) {
  Real taps[kPhaseTaps];
  for (int j = 0; j < kPhaseTaps; ++j)
    taps[j] = phase == 0 ? upsampling_tap<Real>(10 - 2 * j) : upsampling_tap<Real>(11 - 2 * j);
  using S = Simd<Real, kLanesOf<Real>>;
  for (int64_t i = 0; i < length; i += kLanesOf<Real>) {
    typename S::Value sum{};
    for (int j = 0; j < kPhaseTaps; ++j) sum += S::load(source + i + j * stride) * taps[j];
    S::store(target + i, sum);
  }
}

// The adjoint of both phases. It reads up to kPhaseTaps − 1 strides before each.
template <class Real>
void downsample_phases(const Real* even, const Real* odd, int64_t stride, Real* target, int64_t length) {
  using S = Simd<Real, kLanesOf<Real>>;
  for (int64_t i = 0; i < length; i += kLanesOf<Real>) {
    typename S::Value sums[2] = {};
#pragma GCC unroll 6
    for (int j = 0; j < kPhaseTaps; ++j) {
      sums[0] += S::load(even + i - j * stride) * upsampling_tap<Real>(10 - 2 * j);
      sums[1] += S::load(odd + i - j * stride) * upsampling_tap<Real>(11 - 2 * j);
    }
    S::store(target + i, sums[0] + sums[1]);
  }
}

// One tile of one sample, for up to kPixelLanes channels.
template <class Real>
class TileWarp {
 public:
  TileWarp(const Warp& args, int64_t sample, int64_t used_channels, Range rows, Range columns)
      : channels_(args.channels),
        used_(used_channels),
        grid_width_(warp_grid_size(args.extent.width)),
        x_axis_(static_cast<const Real*>(args.matrices) + sample * 6, args.extent.width, args.extent),
        y_axis_(static_cast<const Real*>(args.matrices) + sample * 6 + 3, args.extent.height, args.extent),
        rows_(rows),
        columns_(columns),
        across_(reach(x_axis_)),
        down_(reach(y_axis_)),
        phase_(round_up(int64_t{across_.pixels()} * kPixelLanes, kLanesOf<Real>)),
        row_(2 * phase_) {
    // Each array has room for what the filters read beyond it.
    const int64_t margin = kPhaseTaps * 2 * row_;
    line_ = static_cast<Real*>(
        thread_workspace((4 * margin + (down_.pixels() + 2 * down_.count) * row_) * sizeof(Real)));
    halfway_ = line_ + margin;
    points_ = halfway_ + down_.pixels() * row_ + margin;
  }

  void sample(const Real* image, Real* grid) const {
    for (int row = 0; row < down_.pixels(); ++row) {
      std::memset(line_, 0, (phase_ + kPhaseTaps * kPixelLanes) * sizeof(Real));
      for_pixels(
          row, [&](Real* lanes, int64_t at) TOPGAN_INLINE_LAMBDA { Pixel::store(lanes, read(image + at)); });
      for (int phase = 0; phase < 2; ++phase)
        upsample_phase(phase, line_, kPixelLanes, halfway_ + row * row_ + phase * phase_, phase_);
    }
    for (int row = 0; row < 2 * down_.count; ++row)
      upsample_phase(row % 2, halfway_ + row / 2 * row_, row_, points_ + row * row_, row_);
    for_points([&](int64_t at, const Corners& corners) TOPGAN_INLINE_LAMBDA {
      typename Pixel::Value sum{};
      for (int i = 0; i < 4; ++i) sum += Pixel::load(corners.points[i]) * corners.weights[i];
      write(grid + at, sum);
    });
  }

  // Adds to the image.
  void spread(const Real* grid, Real* image) const {
    const int64_t margin = (kPhaseTaps - 1) * 2 * row_;
    std::memset(points_ - margin, 0, (2 * margin + 2 * down_.count * row_) * sizeof(Real));
    for_points([&](int64_t at, const Corners& corners) TOPGAN_INLINE_LAMBDA {
      const auto value = read(grid + at);
      for (int i = 0; i < 4; ++i) Pixel::add_to(corners.points[i], value * corners.weights[i]);
    });
    // What lies before each phase of a row must be zero: the end of the phase before, or this.
    std::memset(halfway_ - kPhaseTaps * kPixelLanes, 0, kPhaseTaps * kPixelLanes * sizeof(Real));
    for (int row = 0; row < down_.pixels(); ++row)
      downsample_phases(points_ + 2 * row * row_, points_ + (2 * row + 1) * row_, 2 * row_,
                        halfway_ + row * row_, row_);
    for (int row = 0; row < down_.pixels(); ++row) {
      downsample_phases(halfway_ + row * row_, halfway_ + row * row_ + phase_, kPixelLanes, line_, phase_);
      for_pixels(row, [&](const Real* lanes, int64_t at)
                          TOPGAN_INLINE_LAMBDA { write(image + at, read(image + at) + Pixel::load(lanes)); });
    }
  }

 private:
  using Pixel = Simd<Real, kPixelLanes>;

  struct Corners {
    Real* points[4];
    Real weights[4];
  };

  TOPGAN_INLINE typename Pixel::Value read(const Real* source) const {
    if (used_ == 3) return typename Pixel::Value{source[0], source[1], source[2], 0};
    return typename Pixel::Value{source[0], used_ > 1 ? source[1] : 0, used_ > 2 ? source[2] : 0,
                                 used_ > 3 ? source[3] : 0};
  }

  TOPGAN_INLINE void write(Real* target, typename Pixel::Value value) const {
    for (int lane = 0; lane < kPixelLanes; ++lane) {
      if (lane < used_) target[lane] = value[lane];
    }
  }

  // An affine map takes its extremes at the corners. One more point each way allows for rounding.
  Pairs reach(const WarpAxis<Real>& axis) const {
    int lowest = INT32_MAX;
    int highest = INT32_MIN;
    for (const int64_t row : {rows_.begin, rows_.end - 1}) {
      for (const int64_t column : {columns_.begin, columns_.end - 1}) {
        const int point = axis.at(static_cast<int>(row), static_cast<int>(column)).point;
        lowest = min(lowest, point - 1);
        highest = max(highest, point + 2);
      }
    }
    const int first = (lowest + 1) >> 1;
    return {first, ((highest + 1) >> 1) - first + 1};
  }

  // Calls visit(a pixel of line_, the index in the image of what it reflects), for one row of the patch.
  template <class Visit>
  TOPGAN_INLINE void for_pixels(int row, const Visit& visit) const {
    const int64_t y = y_axis_.source_of(down_.first_pixel() + row);
    for (int column = 0; y >= 0 && column < across_.pixels(); ++column) {
      const int64_t x = x_axis_.source_of(across_.first_pixel() + column);
      if (x >= 0) visit(line_ + column * kPixelLanes, (y * x_axis_.size + x) * channels_);
    }
  }

  // Calls visit(the index in the grid of a point, the four upsampled points around it).
  template <class Visit>
  TOPGAN_INLINE void for_points(const Visit& visit) const {
    constexpr int kRoom = round_up(kTileSide, kLanesOf<float>);
    const auto left = static_cast<int>(columns_.begin);
    const auto phase = static_cast<int>(phase_);
    for (auto row = static_cast<int>(rows_.begin); row < rows_.end; ++row) {
      int offsets[2][kRoom];
      Real weights[4][kRoom];
#pragma omp simd
      for (int i = 0; i < kRoom; ++i) {
        const auto x = x_axis_.at(row, left + i);
        const auto y = y_axis_.at(row, left + i);
        const int column = across_.index_of(x.point);
        const int top = down_.index_of(y.point) * 2 * phase;
        offsets[0][i] = top + (column & 1) * phase + (column >> 1) * kPixelLanes;
        offsets[1][i] = top + (~column & 1) * phase + ((column + 1) >> 1) * kPixelLanes;
        weights[0][i] = y.weight * x.weight;
        weights[1][i] = y.weight * x.next_weight;
        weights[2][i] = y.next_weight * x.weight;
        weights[3][i] = y.next_weight * x.next_weight;
      }
      for (int i = 0; i < columns_.size(); ++i) {
        Real* first = points_ + offsets[0][i];
        Real* second = points_ + offsets[1][i];
        visit((row * grid_width_ + left + i) * channels_,
              Corners{{first, second, first + row_, second + row_},
                      {weights[0][i], weights[1][i], weights[2][i], weights[3][i]}});
      }
    }
  }

  int64_t channels_, used_, grid_width_;
  WarpAxis<Real> x_axis_, y_axis_;
  Range rows_, columns_;
  Pairs across_, down_;
  int64_t phase_, row_;  // Strides. A row holds the first point of each pair, and then the second.
  Real* line_;           // One row of pixels.
  Real* halfway_;        // All rows, upsampled along their length.
  Real* points_;
};

template <class Real>
void warp_rows(const Warp& args, int64_t sample, Range rows, const Real* source, Real* target) {
  const int64_t width = warp_grid_size(args.extent.width);
  const int64_t tiles_down = ceil_div(rows.size(), kTileSide);
  const int64_t tiles_across = ceil_div(width, kTileSide);
  for (int64_t channel = 0; channel < args.channels; channel += kPixelLanes) {
    for (int64_t tile = 0; tile < tiles_down * tiles_across; ++tile) {
      const Range down = share_of(rows.size(), tile / tiles_across, tiles_down);
      const TileWarp<Real> warper(args, sample, min<int64_t>(args.channels - channel, kPixelLanes),
                                  {rows.begin + down.begin, rows.begin + down.end},
                                  share_of(width, tile % tiles_across, tiles_across));
      args.adjoint ? warper.spread(source + channel, target + channel)
                   : warper.sample(source + channel, target + channel);
    }
  }
}

// A sample's grid is cut into bands. In the adjoint they reach the same pixels, so each has a copy of the
// images.
template <class Real>
void warp_as(const Warp& args) {
  const int64_t height = warp_grid_size(args.extent.height);
  const int64_t grid_size = height * warp_grid_size(args.extent.width) * args.channels;
  const int64_t image_size = args.extent.height * args.extent.width * args.channels;
  const int64_t bands = min(parts_per_sample(args.samples, args.samples * grid_size), height);
  const int64_t copies = args.adjoint ? bands - 1 : 0;
  auto* partial = static_cast<Real*>(shared_workspace(copies * args.samples * image_size * sizeof(Real)));
  const auto* source = static_cast<const Real*>(args.source);
  auto* target = static_cast<Real*>(args.target);
  parallel_for(Warp::kName, args.samples * bands, args.samples * grid_size, [&](Range units) {
    for (int64_t unit = units.begin; unit < units.end; ++unit) {
      const int64_t sample = unit / bands;
      const int64_t band = unit % bands;
      const Range rows = share_of(height, band, bands);
      if (args.adjoint) {
        Real* image =
            (band == 0 ? target : partial + (band - 1) * args.samples * image_size) + sample * image_size;
        std::memset(image, 0, image_size * sizeof(Real));
        warp_rows(args, sample, rows, source + sample * grid_size, image);
      } else {
        warp_rows(args, sample, rows, source + sample * image_size, target + sample * grid_size);
      }
    }
  });
  add_copies(target, partial, copies, args.samples * image_size);
}

}  // namespace

void warp(const Warp& args, Stream /*stream*/) {
  with_real_type(args.type, [&]<class Real>(Real) { warp_as<Real>(args); });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
