// A thread walks down a band of rows, for one group of channels. It computes each row of the formula once. An
// output row is the weighted sum of the last four, which are still in the cache, filtered along its length.
#include "ops/backend/backend.h"
#include "ops/cpu/blur_taps.h"
#include "ops/cpu/formula_loop.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int64_t kLeastChannels = 64;  // Of a group.

template <class T, class Rule, int kDown>
class Band {
 public:
  using Real = RealOf<T>;

  Band(const Pointwise& args, int64_t sample, int64_t chunk, int64_t group)
      : args_(args),
        filter_(args.filter),
        sample_(sample),
        chunk_(chunk),
        channels_(
            share_of(args.channels, group, args.split.channel_groups, max(kLanesOf<Real>, kSignsPerByte))),
        length_(filter_.in.width * args.channels) {
    const int64_t padded = (filter_.in.width + 2 * (kBlurTaps - 1)) * args.channels;
    room_ = static_cast<Real*>(
        thread_workspace((Loop::room_for(args) + padded + (kBlurTaps + 1) * length_) * sizeof(Real)));
    padded_ = room_ + Loop::room_for(args);
    zeros_ = reinterpret_cast<T*>(padded_ + padded);
    ring_ = zeros_ + length_;
    std::memset(padded_, 0, padded * sizeof(Real) + length_ * sizeof(T));
  }

  // The first rows are those of the band before, which keeps and sums them.
  void run() const {
    const Loop loop(args_, sample_, channels_, room_);
    const Range outputs = share_of(filter_.out.height, chunk_, args_.split.chunks);
    const int64_t top = outputs.begin * kDown - filter_.vertical.pad;
    const T* recent[kBlurTaps] = {};
    for (int64_t count = 0; count < outputs.size() * kDown + kOverlap; ++count) {
      for (int j = 1; j < kBlurTaps; ++j) recent[j - 1] = recent[j];
      const int64_t row = top + count;
      recent[kBlurTaps - 1] = zeros_;
      if (row >= 0 && row < filter_.in.height) {
        const Range pixels{row * filter_.in.width, (row + 1) * filter_.in.width};
        const bool owned = count >= kOverlap || chunk_ == 0;
        T* kept = owned ? loop.first_output(pixels.begin) : nullptr;
        T* target = kept != nullptr ? kept : ring_ + count % kBlurTaps * length_;
        loop.run(pixels, target, owned);
        recent[kBlurTaps - 1] = target;
      }
      if (const int64_t past = count - (kBlurTaps - 1); past >= 0 && past % kDown == 0)
        write_row(recent, outputs.begin + past / kDown, row + 1);
    }
    loop.write_sums(chunk_);
  }

 private:
  using Loop = FormulaLoop<T, Rule>;
  static constexpr int kOverlap = kBlurTaps - kDown;

  // Calls body(Simd, index) for the group's channels of that many pixels.
  template <class Body>
  TOPGAN_INLINE void for_pixels(int64_t count, const Body& body) const {
    const bool is_whole = channels_.size() == args_.channels;
    const int64_t length = is_whole ? count * args_.channels : channels_.size();
    for (int64_t pixel = 0; pixel < (is_whole ? 1 : count); ++pixel) {
      const int64_t first = pixel * args_.channels + channels_.begin;
      for_lanes<Real>(length, [&](auto lanes, int64_t i) TOPGAN_INLINE_LAMBDA { body(lanes, first + i); });
    }
  }

  // The filter leaves the memory bus idle, so it fetches what the formula will read next.
  void write_row(const T* const* recent, int64_t row, int64_t next_input) const {
    const int64_t channels = args_.channels;
    const T* const rows[] = {recent[0], recent[1], recent[2], recent[3]};
    const auto upcoming = [&](int input) {
      const int64_t first = (sample_ * filter_.in.height + min(next_input, filter_.in.height - 1)) * length_;
      return args_.inputs[input] != nullptr ? static_cast<const T*>(args_.inputs[input]) + first : zeros_;
    };
    T* target =
        static_cast<T*>(filter_.y) + (sample_ * filter_.out.height + row) * filter_.out.width * channels;
    Real* padded = padded_;
    Real* inside = padded + filter_.horizontal.pad * channels;
    const T* const fetched[] = {upcoming(0), upcoming(1)};
    const BlurTaps<Real> down(filter_.vertical);
    for_pixels(filter_.in.width, [&]<class S>(S, int64_t i) TOPGAN_INLINE_LAMBDA {
      __builtin_prefetch(kDown == 1 ? target + i : fetched[1] + i, 0, 2);
      __builtin_prefetch(fetched[0] + i, 0, 2);
      S::store(inside + i, down.sum([&](int j) TOPGAN_INLINE_LAMBDA { return S::load(rows[j] + i); }));
    });
    const BlurTaps<Real> across(filter_.horizontal);
    const auto filter_pixels = [&](int64_t count) TOPGAN_INLINE_LAMBDA {
      for_pixels(count, [&]<class S>(S, int64_t i) TOPGAN_INLINE_LAMBDA {
        if (kDown == 1) __builtin_prefetch(fetched[1] + i, 0, 2);
        S::store(target + i,
                 across.sum([&](int j) TOPGAN_INLINE_LAMBDA { return S::load(padded + j * channels + i); }));
      });
    };
    if constexpr (kDown == 1) return filter_pixels(filter_.out.width);
    for (int64_t column = 0; column < filter_.out.width;
         ++column, target += channels, padded += kDown * channels)
      filter_pixels(1);
  }

  const Pointwise& args_;
  const Upfirdn2d& filter_;
  int64_t sample_, chunk_;
  Range channels_;
  int64_t length_;  // Of a row of inputs.
  Real* room_;
  Real* padded_;  // The sum of four rows, with zeros beyond the image.
  T* zeros_;
  T* ring_;  // For rows that are not kept.
};

}  // namespace

// Bands repeat some rows and groups of channels repeat nothing, so those come first.
PointwiseSplit filtered_pointwise_split(const Pointwise& args) {
  const int64_t parts = parts_per_sample(args.samples, args.samples * args.pixels * args.channels);
  int64_t groups = 1;
  while (2 * groups * kLeastChannels <= args.channels &&
         (parts % (2 * groups) == 0 || parts > groups * args.filter.out.height))
    groups *= 2;
  return {min(ceil_div(parts, groups), args.filter.out.height), groups};
}

void filtered_pointwise(const Pointwise& args, Stream /*stream*/) {
  const int64_t chunks = args.split.chunks;
  const int64_t groups = args.split.channel_groups;
  with_type<Float16, Bfloat16>(args.type, [&]<class T>(T) {
    with_filtered_formula(args, [&]<class Rule, class Down>(Rule, Down) {
      parallel_for(
          Pointwise::kName, args.samples * chunks * groups, args.samples * args.pixels * args.channels,
          [&](Range bands) {
            for (int64_t i = bands.begin; i < bands.end; ++i)
              Band<T, Rule, Down::value>(args, i / groups / chunks, i / groups % chunks, i % groups).run();
          });
    });
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
