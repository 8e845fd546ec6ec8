// Each output row is made in two passes: input rows are combined into one row in the cache, and that row is
// then filtered along its length.
#include "ops/backend/backend.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

// target[i] = Σ_j taps[j · tap_step] · source[j · stride + i], plus addend[i] if there is one. Known counts
// keep the taps in registers.
template <int kCount, class Source, class Target, class Real>
TOPGAN_INLINE void combine_fixed(const Source* source, int64_t stride, const Real* taps, int64_t tap_step,
                                 int count, Target* target, int64_t length, const Target* addend) {
  Real held[max(kCount, 1)];
  for (int j = 0; j < kCount; ++j) held[j] = taps[j * tap_step];
  for_lanes<Real>(length, [&]<class S>(S, int64_t i) TOPGAN_INLINE_LAMBDA {
    auto sum = addend != nullptr ? S::load(addend + i) : typename S::Value{};
    for (int j = 0; j < (kCount > 0 ? kCount : count); ++j) {
      sum += S::load(source + j * stride + i) * (kCount > 0 ? held[j] : taps[j * tap_step]);
    }
    S::store(target + i, sum);
  });
}

template <class Source, class Target, class Real>
void combine(const Source* source, int64_t stride, const Real* taps, int64_t tap_step, int count,
             Target* target, int64_t length, const Target* addend) {
  if (count == 4) return combine_fixed<4>(source, stride, taps, tap_step, count, target, length, addend);
  if (count == kMaxTaps)
    return combine_fixed<kMaxTaps>(source, stride, taps, tap_step, count, target, length, addend);
  if (count == kMaxTaps / 2)
    return combine_fixed<kMaxTaps / 2>(source, stride, taps, tap_step, count, target, length, addend);
  if (count == 2) return combine_fixed<2>(source, stride, taps, tap_step, count, target, length, addend);
  combine_fixed<0>(source, stride, taps, tap_step, count, target, length, addend);
}

template <class T>
class RowFilter {
 public:
  using Real = RealOf<T>;

  // For these columns of the output.
  RowFilter(const Upfirdn2d& args, Range columns)
      : args_(args),
        channels_(args.channels),
        left_(columns.begin),
        width_(columns.size()),
        inputs_{min<int64_t>(fir_span(left_, args.horizontal, args.in.width).begin, args.in.width),
                min<int64_t>(fir_span(columns.end - 1, args.horizontal, args.in.width).end, args.in.width)} {
    for (int j = 0; j < kMaxTaps; ++j) {
      vertical_taps_[j] = static_cast<Real>(args.vertical.taps[j]);
      horizontal_taps_[j] = static_cast<Real>(args.horizontal.taps[j]);
    }
    // Zeros on both sides of the row give every output all its taps.
    const FirAxis& axis = args.horizontal;
    const int64_t before = max(axis.pad, 0) * channels_;
    const int64_t reached =
        (args.out.width * axis.down + axis.size - min(axis.pad, 0)) / axis.up + axis.down + 2;
    const int64_t padded = before + max(args.in.width, reached) * channels_ + kLanes;
    const int64_t phases = axis.up * phase_length();
    auto* workspace = static_cast<Real*>(
        thread_workspace((padded + phases + args.out.width * channels_ + kLanes) * sizeof(Real)));
    std::memset(workspace, 0, padded * sizeof(Real));
    combined_ = workspace + before;
    phases_ = workspace + padded;
    filtered_ = phases_ + phases;
  }

  void write_row(int64_t sample, int64_t row) const {
    const int64_t length = args_.in.width * channels_;
    const FirSpan span = fir_span(row, args_.vertical, args_.in.height);
    combine(static_cast<const T*>(args_.x) + (sample * args_.in.height + span.begin) * length +
                inputs_.begin * channels_,
            length, vertical_taps_ + span.first_tap, args_.vertical.up, span.end - span.begin,
            combined_ + inputs_.begin * channels_, inputs_.size() * channels_,
            static_cast<const Real*>(nullptr));

    const int64_t first = ((sample * args_.out.height + row) * args_.out.width + left_) * channels_;
    T* target = static_cast<T*>(args_.y) + first;
    const T* addend = args_.addend != nullptr ? static_cast<const T*>(args_.addend) + first : nullptr;
    if (channels_ <= kThinLanes) return filter_thin(addend, target);
    const FirAxis& axis = args_.horizontal;
    if (axis.size == kBlurTaps && axis.up == 1) return filter_wide<kBlurTaps>(addend, target);
    if (axis.size == kBlurTaps && axis.up == 2) return filter_wide<kBlurTaps / 2>(addend, target);
    filter_wide<0>(addend, target);
  }

 private:
  static constexpr int kLanes = kLanesOf<Real>;
  static constexpr int kThinLanes = 4;

  // The outputs `first`, `first + up` and so on have the same taps, and their inputs lie `down` apart.
  struct Phase {
    const Real* inputs;
    const Real* taps;
    int tap_count;
  };

  Phase phase_of(int first) const {
    const FirAxis& axis = args_.horizontal;
    const int origin = static_cast<int>(left_ + first) * axis.down - axis.pad;
    const int first_tap = (axis.up - origin % axis.up) % axis.up;
    return {combined_ + (origin + first_tap) / axis.up * channels_, horizontal_taps_ + first_tap,
            static_cast<int>(ceil_div(axis.size - first_tap, axis.up))};
  }

  int64_t phase_length() const {
    return round_up(((ceil_div(width_, args_.horizontal.up) - 1) * args_.horizontal.down + 1) * channels_,
                    kLanes) +
           kThinLanes;
  }

  template <int kCount>
  void filter_wide(const T* addend, T* target) const {
    const int64_t channels = channels_;
    const int64_t up = args_.horizontal.up;
    const int64_t step = args_.horizontal.down * channels;
    for (int first = 0; first < up; ++first) {
      const Phase phase = phase_of(first);
      const Real* inputs = phase.inputs;
      for (int64_t x = first; x < width_; x += up, inputs += step) {
        combine_fixed<kCount>(inputs, channels, phase.taps, up, phase.tap_count, target + x * channels,
                              channels, addend != nullptr ? addend + x * channels : nullptr);
      }
    }
  }

  // A few channels would leave a vector almost empty. So each phase is filtered at every pixel, and the
  // wanted ones are picked out, each as one short vector whose spare lanes the next overwrites.
  void filter_thin(const T* addend, T* target) const {
    using Thin = Simd<Real, kThinLanes>;
    const int64_t channels = channels_;
    const int64_t up = args_.horizontal.up;
    const int64_t step = args_.horizontal.down * channels;
    const int64_t length = phase_length();
    for (int first = 0; first < min(up, width_); ++first) {
      const Phase phase = phase_of(first);
      combine(phase.inputs, channels, phase.taps, up, phase.tap_count, phases_ + first * length,
              length - kThinLanes, static_cast<const Real*>(nullptr));
    }
    for (int64_t x = 0, at = 0; x < width_; at += step) {
      for (int64_t first = 0; first < up && x < width_; ++first, ++x)
        Thin::store(filtered_ + x * channels, Thin::load(phases_ + first * length + at));
    }
    for_lanes<Real>(width_ * channels, [&]<class S>(S, int64_t i) TOPGAN_INLINE_LAMBDA {
      const auto value = S::load(filtered_ + i);
      S::store(target + i, addend != nullptr ? value + S::load(addend + i) : value);
    });
  }

  const Upfirdn2d& args_;
  int64_t channels_, left_, width_;
  Range inputs_;  // The columns that those read.
  Real vertical_taps_[kMaxTaps];
  Real horizontal_taps_[kMaxTaps];
  Real* combined_;
  Real* phases_;
  Real* filtered_;
};

}  // namespace

void upfirdn2d(const Upfirdn2d& args, Stream /*stream*/) {
  const int64_t rows = args.samples * args.out.height;
  const int64_t elements = rows * args.out.width * args.channels;
  const int64_t strips = min(parts_per_sample(rows, elements), args.out.width);
  with_type<Float16, Bfloat16>(args.type, [&]<class T>(T) {
    parallel_for(Upfirdn2d::kName, strips * rows, elements, [&](Range own) {
      for (int64_t strip = own.begin / rows; strip * rows < own.end; ++strip) {
        const RowFilter<T> filter(args, share_of(args.out.width, strip, strips));
        for (int64_t row = max<int64_t>(own.begin - strip * rows, 0); row < min(own.end - strip * rows, rows);
             ++row)
          filter.write_row(row / args.out.height, row % args.out.height);
      }
    });
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
