#include "ops/backend/backend.h"
#include "ops/backend/pointwise_formulas.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

// Walks through the pixels of one sample, and gives the upsampled branch at each.
template <class T>
class BranchCursor {
 public:
  using Real = RealOf<T>;

  BranchCursor(const Upfirdn2d& branch, int64_t sample, int64_t pixel)
      : branch_(branch),
        vertical_(branch.vertical, branch.in.height),
        horizontal_(branch.horizontal, branch.in.width),
        image_(static_cast<const T*>(branch.x) +
               sample * branch.in.height * branch.in.width * branch.channels),
        row_(static_cast<int>(pixel / branch.out.width)),
        column_(static_cast<int>(pixel % branch.out.width)) {
    find_inputs();
  }

  template <class S>
  TOPGAN_INLINE typename S::Value load(int64_t channel) const {
    auto sum = S::load(inputs_[0] + channel) * weights_[0];
    for (int i = 1; i < 4; ++i) sum += S::load(inputs_[i] + channel) * weights_[i];
    return sum;
  }

  TOPGAN_INLINE void advance() {
    if (++column_ == branch_.out.width) {
      column_ = 0;
      ++row_;
    }
    find_inputs();
  }

 private:
  TOPGAN_INLINE void find_inputs() {
    for (int i = 0; i < 4; ++i) {
      const auto row = vertical_.input(row_, i / 2);
      const auto column = horizontal_.input(column_, i % 2);
      inputs_[i] = image_ + (row.index * branch_.in.width + column.index) * branch_.channels;
      weights_[i] = row.weight * column.weight;
    }
  }

  const Upfirdn2d& branch_;
  BranchAxis<Real> vertical_, horizontal_;
  const T* image_;
  int row_, column_;
  const T* inputs_[4];
  Real weights_[4];
};

struct NoBranch {
  TOPGAN_INLINE NoBranch(const Upfirdn2d& /*branch*/, int64_t /*sample*/, int64_t /*pixel*/) {}
  TOPGAN_INLINE void advance() {}
};

// Works on one chunk of a sample. Absent operands point to a row that stays in place, so the loop has no
// branches.
template <class T, class Rule>
class Chunk {
 public:
  using Real = RealOf<T>;

  Chunk(const Pointwise& args, int64_t index)
      : args_(args),
        sample_(index / args.split.chunks),
        pixels_(share_of(args.pixels, index % args.split.chunks, args.split.chunks)),
        channels_(args.channels),
        row_(round_up(channels_, kLanesOf<Real>)),
        terms_(static_cast<Real*>(thread_workspace((kLoaded + Rule::kSums + 2) * row_ * sizeof(Real)))),
        sums_(terms_ + kLoaded * row_),
        activation_(args.slopes),
        branch_(args.branch, sample_, pixels_.begin) {
    for (int term = 0; term < kLoaded; ++term)
      copy_term(args.terms[term_index<Rule>(term)], sample_, channels_, terms_ + term * row_);
    std::memset(sums_, 0, (Rule::kSums + 1) * row_ * sizeof(Real));
    T* zeros = reinterpret_cast<T*>(sums_ + Rule::kSums * row_);
    T* discarded = reinterpret_cast<T*>(sums_ + (Rule::kSums + 1) * row_);
    const int64_t first = (sample_ * args.pixels + pixels_.begin) * channels_;
    for (int i = 0; i < Rule::kInputs; ++i) {
      const T* image = static_cast<const T*>(args.inputs[i]);
      inputs_[i] = image != nullptr ? Cursor<const T>{image + first, channels_} : Cursor<const T>{zeros, 0};
    }
    for (int i = 0; i < Rule::kOutputs; ++i) {
      T* image = static_cast<T*>(args.outputs[i]);
      outputs_[i] = image != nullptr ? Cursor<T>{image + first, channels_} : Cursor<T>{discarded, 0};
    }
    if (args.sums != nullptr) results_ = static_cast<Real*>(args.sums) + index * args.term_count * channels_;
  }

  TOPGAN_INLINE void run() {
    const int64_t whole = channels_ / kLanes * kLanes;
    for (int64_t pixel = pixels_.begin; pixel < pixels_.end; ++pixel) {
      const int64_t first_colour = (sample_ * args_.pixels + pixel) * args_.colours;
      Real rgb_input[kMaxColours] = {};
      for (int colour = 0; Rule::kReadsRgb && colour < kMaxColours; ++colour) {
        if (args_.rgb_input != nullptr && colour < args_.colours)
          rgb_input[colour] = static_cast<const Real*>(args_.rgb_input)[first_colour + colour];
      }
      const Real noise = args_.noise.at<Real>(sample_, pixel);
      typename Lanes::Value rgb_lanes[kMaxColours] = {};
      Real rgb[kMaxColours] = {};
      for (int64_t channel = 0; channel < whole; channel += kLanes)
        compute<Lanes>(channel, noise, rgb_input, rgb_lanes);
      for (int64_t channel = whole; channel < channels_; ++channel)
        compute<Simd<Real, 1>>(channel, noise, rgb_input, rgb);
      if (Rule::kWritesRgb && args_.rgb_output != nullptr) {
        const auto sums = sum_lanes<Real, kLanes>(rgb_lanes);
        for (int colour = 0; colour < kMaxColours; ++colour) {
          if (colour < args_.colours)
            static_cast<Real*>(args_.rgb_output)[first_colour + colour] = sums[colour] + rgb[colour];
        }
      }
      for (int i = 0; i < Rule::kInputs; ++i) inputs_[i].advance();
      for (int i = 0; i < Rule::kOutputs; ++i) outputs_[i].advance();
      branch_.advance();
    }
    for (int term = 0; results_ != nullptr && term < args_.term_count; ++term)
      std::memcpy(results_ + term * channels_, sums_ + term * row_, channels_ * sizeof(Real));
  }

 private:
  static constexpr int kLoaded = kLoadedTerms<Rule>;
  static constexpr int kLanes = kLanesOf<Real>;
  using Lanes = Simd<Real, kLanes>;

  template <class Stored>
  struct Cursor {
    Stored* pixel;
    int64_t step;

    TOPGAN_INLINE void advance() { pixel += step; }
  };

  template <class S>
  TOPGAN_INLINE void compute(int64_t channel, Real noise, const Real* rgb_input,
                             typename S::Value* rgb) const {
    using V = typename S::Value;
    V inputs[Pointwise::kMaxInputs];
    V terms[kLoaded];
    V outputs[Pointwise::kMaxOutputs];
    V sums[kAllTerms];
    for (int i = 0; i < Rule::kInputs; ++i) inputs[i] = S::load(inputs_[i].pixel + channel);
    if constexpr (kIsBranched<Rule>) inputs[Rule::kInputs] = branch_.template load<S>(channel);
    for (int term = 0; term < kLoaded; ++term) terms[term] = S::load(terms_ + term * row_ + channel);
    for (int term = 0; term < Rule::kSums; ++term) sums[term] = S::load(sums_ + term * row_ + channel);
    Rule::apply(Element<V, Real>{activation_, noise, rgb_input, inputs, terms, outputs, sums, rgb});
    for (int i = 0; i < Rule::kOutputs; ++i) S::store(outputs_[i].pixel + channel, outputs[i]);
    for (int term = 0; results_ != nullptr && term < Rule::kSums; ++term)
      S::store(sums_ + term * row_ + channel, sums[term]);
  }

  const Pointwise& args_;
  int64_t sample_;
  Range pixels_;
  int64_t channels_, row_;
  Real* terms_;
  Real* sums_;
  Real* results_ = nullptr;
  PiecewiseLinear<Real> activation_;
  std::conditional_t<kIsBranched<Rule>, BranchCursor<T>, NoBranch> branch_;
  Cursor<const T> inputs_[Pointwise::kMaxInputs] = {};
  Cursor<T> outputs_[Pointwise::kMaxOutputs] = {};
};

}  // namespace

// Short chunks also keep the sums' rounding small.
PointwiseSplit pointwise_split(const Pointwise& args) {
  const int64_t elements = args.pixels * args.channels;
  const int64_t parts = parts_per_sample(args.samples, args.samples * elements);
  return {clamp<int64_t>(round_up(max<int64_t>(elements >> 16, 1), parts), 1, max<int64_t>(args.pixels, 1)),
          1};
}

void pointwise(const Pointwise& args, Stream /*stream*/) {
  with_type<Float16, Bfloat16>(args.type, [&]<class T>(T) {
    constexpr bool kTrains = std::is_same_v<T, float> || std::is_same_v<T, Bfloat16>;
    with_formula<kTrains>(args, [&]<class Rule>(Rule) {
      parallel_for(Pointwise::kName, args.samples * args.split.chunks,
                   args.samples * args.pixels * args.channels, [&](Range chunks) {
                     for (int64_t index = chunks.begin; index < chunks.end; ++index)
                       Chunk<T, Rule>(args, index).run();
                   });
    });
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
