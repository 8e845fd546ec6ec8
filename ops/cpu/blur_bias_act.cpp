// A thread walks down a band of rows. Each input row is filtered along its length into a ring
// of four rows that stays in the cache, and an output row is the weighted sum of those.
#include "ops/backend/backend.h"
#include "ops/backend/pointwise_formulas.h"
#include "ops/cpu/blur_taps.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/signs.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <class T, bool kBySigns>
class BlurBand {
 public:
  using Real = RealOf<T>;

  BlurBand(const BlurBiasAct& args, int64_t index)
      : args_(args),
        blur_(args.blur),
        sample_(index / args.chunks),
        channels_(blur_.channels),
        activation_(args.slopes) {
    const int64_t bands = min(args.chunks, blur_.out.height);
    const int64_t chunk = index % args.chunks;
    rows_ = share_of(blur_.out.height, chunk % bands, bands);
    // With more chunks than rows, the chunks of a row divide its columns.
    columns_ = share_of(blur_.out.width, chunk / bands, ceil_div(args.chunks - chunk % bands, bands));
    length_ = columns_.size() * channels_;
    terms_ = static_cast<Real*>(
        thread_workspace(((kStyleTerms + kBlurTaps) * channels_ + (kBlurTaps + 1) * length_) * sizeof(Real)));
    sums_ = terms_ + kStyleTerms * channels_;
    padded_ = sums_ + channels_;
    ring_ = padded_ + length_ + (kBlurTaps - 1) * channels_;
    for (int term = 0; term < kStyleTerms; ++term)
      copy_term(args.terms[term], sample_, channels_, terms_ + term * channels_);
    std::memset(sums_, 0, (kBlurTaps * channels_ + length_) * sizeof(Real));
    if (args.sums != nullptr) results_ = static_cast<Real*>(args.sums) + index * channels_;
  }

  void run() const {
    for (int64_t row = rows_.begin; row < rows_.end + kBlurTaps - 1; ++row) {
      read_row(row - blur_.vertical.pad, ring_row(row), max(row - (kBlurTaps - 1), rows_.begin));
      if (row >= rows_.begin + kBlurTaps - 1) write_row(row - (kBlurTaps - 1));
    }
    if (results_ != nullptr) std::memcpy(results_, sums_, channels_ * sizeof(Real));
  }

 private:
  TOPGAN_INLINE Real* ring_row(int64_t row) const { return ring_ + row % kBlurTaps * length_; }

  TOPGAN_INLINE int64_t output_origin(int64_t row) const {
    return ((sample_ * blur_.out.height + row) * blur_.out.width + columns_.begin) * channels_;
  }

  // Each of the two steps fetches what the other will need next, so that the memory is always at work.
  void read_row(int64_t row, Real* filtered, int64_t next_output) const {
    if (row < 0 || row >= blur_.in.height) {
      std::memset(filtered, 0, length_ * sizeof(Real));
      return;
    }
    const int64_t channels = channels_;
    const int64_t left = columns_.begin - blur_.horizontal.pad;
    const int64_t end = min(left + columns_.size() + kBlurTaps - 1, blur_.in.width);
    const T* source =
        static_cast<const T*>(blur_.x) + (sample_ * blur_.in.height + row) * blur_.in.width * channels;
    Real* padded = padded_;
    const int64_t first = max<int64_t>(left, 0);
    for_lanes<Real>((end - first) * channels, [&]<class S>(S, int64_t i) TOPGAN_INLINE_LAMBDA {
      S::store(padded + (first - left) * channels + i, S::load(source + first * channels + i));
    });
    const BlurTaps<Real> taps(blur_.horizontal);
    const T* written = static_cast<const T*>(blur_.y) + output_origin(next_output);
    const T* beside = args_.blurred != nullptr
                          ? static_cast<const T*>(args_.blurred) + output_origin(next_output)
                          : written;
    for_lanes<Real>(length_, [&]<class S>(S, int64_t i) TOPGAN_INLINE_LAMBDA {
      __builtin_prefetch(written + i, 0, 2);
      if (!kBySigns) __builtin_prefetch(beside + i, 0, 2);
      S::store(filtered + i,
               taps.sum([&](int j) TOPGAN_INLINE_LAMBDA { return S::load(padded + j * channels + i); }));
    });
  }

  void write_row(int64_t row) const {
    const BlurTaps<Real> taps(blur_.vertical);
    const Real* const filtered[] = {ring_row(row), ring_row(row + 1), ring_row(row + 2), ring_row(row + 3)};
    const int64_t channels = channels_;
    const int64_t first_pixel = row * blur_.out.width + columns_.begin;
    const int64_t first_signed = sample_ * blur_.out.height * blur_.out.width + first_pixel;
    const int64_t origin = output_origin(row);
    const int64_t next_input = clamp<int64_t>(row + kBlurTaps - blur_.vertical.pad, 0, blur_.in.height - 1);
    const T* upcoming =
        static_cast<const T*>(blur_.x) +
        ((sample_ * blur_.in.height + next_input) * blur_.in.width + columns_.begin) * channels;
    const PiecewiseLinear<Real> activation = activation_;
    for (int64_t column = 0; column < columns_.size(); ++column) {
      const Real noise = args_.noise.at<Real>(sample_, first_pixel + column);
      const uint8_t* signs =
          kBySigns ? args_.signs + (first_signed + column) * sign_stride(channels) : nullptr;
      for_lanes<Real>(channels, [&]<class S>(S, int64_t channel) TOPGAN_INLINE_LAMBDA {
        const int64_t at = column * channels + channel;
        __builtin_prefetch(upcoming + at, 0, 2);
        auto value = taps.sum([&](int j) TOPGAN_INLINE_LAMBDA { return S::load(filtered[j] + at); });
        if constexpr (kBySigns) {
          value *= VectorSigns<Real, typename S::Value>::slope(signs, channel, activation);
          S::add_to(sums_ + channel, value);
        } else {
          if (args_.blurred != nullptr) S::store(static_cast<T*>(args_.blurred) + origin + at, value);
          typename S::Value terms[kStyleTerms];
          for (int term = 0; term < kStyleTerms; ++term)
            terms[term] = S::load(terms_ + term * channels + channel);
          value = activation(preactivation<kStyleTerms>(value, terms, noise)) * terms[kOutputScale];
        }
        S::store(static_cast<T*>(blur_.y) + origin + at, value);
      });
    }
  }

  const BlurBiasAct& args_;
  const Upfirdn2d& blur_;
  int64_t sample_, channels_;
  PiecewiseLinear<Real> activation_;
  Range rows_, columns_;
  int64_t length_;
  Real* terms_;
  Real* sums_;
  Real* padded_;  // One input row, with zeros beyond the image.
  Real* ring_;
  Real* results_ = nullptr;
};

int64_t elements_of(const Upfirdn2d& blur) {
  return blur.samples * blur.out.height * blur.out.width * blur.channels;
}

template <class T, bool kBySigns>
void run_bands(const BlurBiasAct& args) {
  parallel_for(BlurBiasAct::kName, args.blur.samples * args.chunks, elements_of(args.blur), [&](Range bands) {
    for (int64_t index = bands.begin; index < bands.end; ++index) BlurBand<T, kBySigns>(args, index).run();
  });
}

}  // namespace

int64_t blur_chunks(const Upfirdn2d& args) {
  return min(parts_per_sample(args.samples, elements_of(args)), args.out.height * args.out.width);
}

void blur_bias_act(const BlurBiasAct& args, Stream /*stream*/) {
  with_type<Float16, Bfloat16>(args.blur.type, [&]<class T>(T) {
    (args.signs != nullptr ? run_bands<T, true> : run_bands<T, false>)(args);
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
