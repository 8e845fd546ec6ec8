// Each output row is made in two passes: input rows are combined into one row in the cache, and that row is
// then filtered along its length.
#include "ops/backend/backend.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

// target[i] = Σ_j taps[j · tap_step] · source[j · stride + i]. Known counts keep the taps in registers.
template <int kCount, class Source, class Target, class Real>
TOPGAN_INLINE void combine_fixed(const Source* source, int64_t stride, const Real* taps, int64_t tap_step,
                                 int count, Target* target, int64_t length) {
  Real held[max(kCount, 1)];
  for (int j = 0; j < kCount; ++j) held[j] = taps[j * tap_step];
  for_lanes<Real>(length, [&]<class S>(S, int64_t i) TOPGAN_INLINE_LAMBDA {
    typename S::Value sum{};
    for (int j = 0; j < (kCount > 0 ? kCount : count); ++j) {
      sum += S::load(source + j * stride + i) * (kCount > 0 ? held[j] : taps[j * tap_step]);
    }
    S::store(target + i, sum);
  });
}

template <class Source, class Target, class Real>
TOPGAN_INLINE void combine(const Source* source, int64_t stride, const Real* taps, int64_t tap_step,
                           int count, Target* target, int64_t length) {
  if (count == 4) return combine_fixed<4>(source, stride, taps, tap_step, count, target, length);
  if (count == 2) return combine_fixed<2>(source, stride, taps, tap_step, count, target, length);
  combine_fixed<0>(source, stride, taps, tap_step, count, target, length);
}

template <class T>
class RowFilter {
 public:
  using Real = RealOf<T>;

  explicit RowFilter(const Upfirdn2d& args) : args_(args) {
    for (int j = 0; j < kMaxTaps; ++j) {
      vertical_taps_[j] = static_cast<Real>(args.vertical.taps[j]);
      horizontal_taps_[j] = static_cast<Real>(args.horizontal.taps[j]);
    }
    const int64_t combined = args.in.width * args.channels + kThinLanes;
    const int64_t filtered = args.out.width * kThinLanes;
    combined_ = static_cast<Real*>(
        thread_workspace((combined + filtered) * sizeof(Real) + args.out.width * sizeof(FirSpan)));
    filtered_ = combined_ + combined;
    spans_ = reinterpret_cast<FirSpan*>(filtered_ + filtered);
    std::memset(filtered_ - kThinLanes, 0, kThinLanes * sizeof(Real));
    for (int64_t x = 0; x < args.out.width; ++x) spans_[x] = fir_span(x, args.horizontal, args.in.width);
  }

  void write_row(int64_t sample, int64_t row) const {
    const int64_t length = args_.in.width * args_.channels;
    const FirSpan span = fir_span(row, args_.vertical, args_.in.height);
    combine(static_cast<const T*>(args_.x) + (sample * args_.in.height + span.begin) * length, length,
            vertical_taps_ + span.first_tap, args_.vertical.up, span.end - span.begin, combined_, length);

    T* target =
        static_cast<T*>(args_.y) + (sample * args_.out.height + row) * args_.out.width * args_.channels;
    if (args_.channels < kThinLanes) return filter_thin(target);
    filter_wide(target);
  }

 private:
  static constexpr int kThinLanes = 4;

  void filter_wide(T* target) const {
    const FirAxis& axis = args_.horizontal;
    const int64_t channels = args_.channels;
    for (int64_t x = 0; x < args_.out.width;) {
      const FirSpan span = spans_[x];
      // Without resampling, all the pixels that are clear of the edges form one long run.
      const bool run = axis.up == 1 && axis.down == 1 && span.end - span.begin == axis.size;
      const int64_t pixels = run ? min(args_.in.width - span.end + 1, args_.out.width - x) : 1;
      combine(combined_ + span.begin * channels, channels, horizontal_taps_ + span.first_tap, axis.up,
              span.end - span.begin, target + x * channels, pixels * channels);
      x += pixels;
    }
  }

  // A grey or RGB pixel takes one short vector. The next pixel overwrites its spare lanes.
  void filter_thin(T* target) const {
    using Thin = Simd<Real, kThinLanes>;
    const int64_t channels = args_.channels;
    const int64_t up = args_.horizontal.up;
    for (int64_t x = 0; x < args_.out.width; ++x) {
      const FirSpan span = spans_[x];
      typename Thin::Value sum{};
      for (int j = 0; j < span.end - span.begin; ++j) {
        sum +=
            Thin::load(combined_ + (span.begin + j) * channels) * horizontal_taps_[span.first_tap + j * up];
      }
      Thin::store(filtered_ + x * channels, sum);
    }
    for_lanes<Real>(args_.out.width * channels, [&]<class S>(S, int64_t i) TOPGAN_INLINE_LAMBDA {
      S::store(target + i, S::load(filtered_ + i));
    });
  }

  const Upfirdn2d& args_;
  Real vertical_taps_[kMaxTaps];
  Real horizontal_taps_[kMaxTaps];
  Real* combined_;
  Real* filtered_;
  FirSpan* spans_;
};

}  // namespace

void upfirdn2d(const Upfirdn2d& args, Stream /*stream*/) {
  const int64_t rows = args.samples * args.out.height;
  with_type<Float16, Bfloat16>(args.type, [&]<class T>(T) {
#pragma omp parallel if (rows * args.out.width * args.channels >= kParallelElements)
    {
      const RowFilter<T> filter(args);
#pragma omp for nowait
      for (int64_t row = 0; row < rows; ++row) filter.write_row(row / args.out.height, row % args.out.height);
    }
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
