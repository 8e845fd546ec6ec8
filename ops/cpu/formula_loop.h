// The loop that computes a pointwise formula for some pixels and some channels of one sample.
#pragma once

#include "ops/backend/pointwise_formulas.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/signs.h"

namespace topgan::ops::TOPGAN_BACKEND {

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

// Absent operands point to a row that stays in place, so the loop has no branches.
template <class T, class Rule>
class FormulaLoop {
 public:
  using Real = RealOf<T>;

  // How many Reals of `room` it takes.
  TOPGAN_INLINE static int64_t room_for(const Pointwise& args) {
    return (kLoaded + Rule::kSums + 3) * round_up(args.channels, kLanes);
  }

  // The channels begin at a whole vector, and at a whole byte of signs.
  TOPGAN_INLINE FormulaLoop(const Pointwise& args, int64_t sample, Range channels, Real* room)
      : args_(args),
        sample_(sample),
        channels_(channels),
        row_(round_up(args.channels, kLanes)),
        terms_(room),
        sums_(terms_ + kLoaded * row_),
        activation_(args.slopes) {
    for (int term = 0; term < kLoaded; ++term)
      copy_term(args.terms[term_index<Rule>(term)], sample_, args.channels, terms_ + term * row_);
    std::memset(sums_, 0, (Rule::kSums + 1) * row_ * sizeof(Real));
  }

  // Where the first output of that pixel is kept, or null.
  TOPGAN_INLINE T* first_output(int64_t pixel) const { return at(args_.outputs[0], pixel); }

  // The first output goes to `target`, which may be null. Pixels that are not `owned` leave nothing else.
  TOPGAN_INLINE void run(Range pixels, T* target, bool owned = true) const {
    Cursors cursors = cursors_at(pixels.begin, target, owned);
    std::conditional_t<kIsBranched<Rule>, BranchCursor<T>, NoBranch> branch(args_.branch, sample_,
                                                                            pixels.begin);
    const int64_t whole = channels_.begin + channels_.size() / kLanes * kLanes;
    for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      const int64_t first_colour = (sample_ * args_.pixels + pixel) * args_.colours;
      Real rgb_input[kMaxColours] = {};
      for (int colour = 0; Rule::kReadsRgb && colour < kMaxColours; ++colour) {
        if (args_.rgb_input != nullptr && colour < args_.colours)
          rgb_input[colour] = static_cast<const Real*>(args_.rgb_input)[first_colour + colour];
      }
      const Real noise = args_.noise.at<Real>(sample_, pixel);
      typename Lanes::Value rgb_lanes[kMaxColours] = {};
      Real rgb[kMaxColours] = {};
      for (int64_t channel = channels_.begin; channel < whole; channel += kLanes)
        compute<Lanes>(cursors, branch, channel, noise, rgb_input, rgb_lanes);
      for (int64_t channel = whole; channel < channels_.end; ++channel)
        compute<Simd<Real, 1>>(cursors, branch, channel, noise, rgb_input, rgb);
      if (Rule::kWritesRgb && args_.rgb_output != nullptr) {
        const auto sums = sum_lanes<Real, kLanes>(rgb_lanes);
        for (int colour = 0; colour < kMaxColours; ++colour) {
          if (colour < args_.colours)
            static_cast<Real*>(args_.rgb_output)[first_colour + colour] = sums[colour] + rgb[colour];
        }
      }
      for (int i = 0; i < Rule::kInputs; ++i) cursors.inputs[i].advance();
      for (int i = 0; i < Rule::kOutputs; ++i) cursors.outputs[i].advance();
      cursors.signs.advance();
      branch.advance();
    }
  }

  TOPGAN_INLINE void write_sums(int64_t chunk) const {
    if (args_.sums == nullptr) return;
    Real* target = static_cast<Real*>(args_.sums) +
                   (sample_ * args_.split.chunks + chunk) * args_.term_count * args_.channels;
    for (int term = 0; term < args_.term_count; ++term) {
      std::memcpy(target + term * args_.channels + channels_.begin, sums_ + term * row_ + channels_.begin,
                  channels_.size() * sizeof(Real));
    }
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

  struct Cursors {
    Cursor<const T> inputs[Pointwise::kMaxInputs];
    Cursor<T> outputs[Pointwise::kMaxOutputs];
    Cursor<uint8_t> signs;
    bool keeps_sums;
  };

  TOPGAN_INLINE T* at(const void* image, int64_t pixel) const {
    if (image == nullptr) return nullptr;
    return static_cast<T*>(const_cast<void*>(image)) + (sample_ * args_.pixels + pixel) * args_.channels;
  }

  TOPGAN_INLINE Cursors cursors_at(int64_t pixel, T* target, bool owned) const {
    const auto spare_row = [&](int index) { return sums_ + (Rule::kSums + index) * row_; };
    Cursors cursors = {.keeps_sums = owned && args_.sums != nullptr};
    for (int i = 0; i < Rule::kInputs; ++i) {
      cursors.inputs[i] = {at(args_.inputs[i], pixel), args_.channels};
      if (args_.inputs[i] == nullptr) cursors.inputs[i] = {reinterpret_cast<T*>(spare_row(0)), 0};
    }
    for (int i = 0; i < Rule::kOutputs; ++i) {
      cursors.outputs[i] = {i == 0 ? target : at(args_.outputs[i], pixel), args_.channels};
      if (cursors.outputs[i].pixel == nullptr) cursors.outputs[i] = {reinterpret_cast<T*>(spare_row(1)), 0};
    }
    const int64_t stride = sign_stride(args_.channels);
    cursors.signs = {reinterpret_cast<uint8_t*>(spare_row(2)), 0};
    if (owned && args_.signs != nullptr)
      cursors.signs = {args_.signs + (sample_ * args_.pixels + pixel) * stride, stride};
    return cursors;
  }

  template <class S, class Branch>
  TOPGAN_INLINE void compute(const Cursors& cursors, const Branch& branch, int64_t channel, Real noise,
                             const Real* rgb_input, typename S::Value* rgb) const {
    using V = typename S::Value;
    using Signs = VectorSigns<Real, V>;
    V inputs[Pointwise::kMaxInputs];
    V terms[max(kLoaded, 1)];
    V outputs[Pointwise::kMaxOutputs];
    V sums[kAllTerms];
    V slope = {};
    for (int i = 0; i < Rule::kInputs; ++i) inputs[i] = S::load(cursors.inputs[i].pixel + channel);
    if constexpr (kIsBranched<Rule>) inputs[Rule::kInputs] = branch.template load<S>(channel);
    if constexpr (kReadsSigns<Rule>) slope = Signs::slope(cursors.signs.pixel, channel, activation_);
    for (int term = 0; term < kLoaded; ++term) terms[term] = S::load(terms_ + term * row_ + channel);
    for (int term = 0; term < Rule::kSums; ++term) sums[term] = S::load(sums_ + term * row_ + channel);
    Rule::apply(Element<V, Real>{activation_, noise, rgb_input, inputs, terms, outputs, sums, rgb, slope});
    for (int i = 0; i < Rule::kOutputs; ++i) S::store(cursors.outputs[i].pixel + channel, outputs[i]);
    if constexpr (kWritesSigns<Rule>)
      Signs::store(cursors.signs.pixel, channel, outputs[kSignedOutput], activation_);
    for (int term = 0; cursors.keeps_sums && term < Rule::kSums; ++term)
      S::store(sums_ + term * row_ + channel, sums[term]);
  }

  const Pointwise& args_;
  int64_t sample_;
  Range channels_;
  int64_t row_;
  Real* terms_;
  Real* sums_;  // Then a row of zeros, one for discarded outputs, and one for discarded signs.
  PiecewiseLinear<Real> activation_;
};

PointwiseSplit filtered_pointwise_split(const Pointwise& args);

}  // namespace topgan::ops::TOPGAN_BACKEND
