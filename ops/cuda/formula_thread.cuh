// A thread that computes a pointwise formula. Its block takes one sample (x), one group of its channels (y)
// and one chunk of its pixels (z). The thread stays with one pack of channels, so its terms and its sums stay
// on the chip.
#pragma once

#include "ops/backend/pointwise_formulas.h"
#include "ops/cuda/channel_terms.cuh"
#include "ops/cuda/signs.cuh"

namespace topgan::ops::TOPGAN_BACKEND {

inline constexpr int kMostPixelsAtOnce = 4;  // Of one thread.

// In the kernel's own types, since most cards are slow with doubles and with 64-bit integers.
template <class Real>
struct PointwiseLaunch {
  Pointwise call;
  BlockShape shape;
  int channels, pixels;
  PiecewiseLinear<Real> activation;
  BranchAxis<Real> vertical, horizontal;
  unsigned width, branch_width, branch_pixels;

  PointwiseLaunch(const Pointwise& args, const BlockShape& block)
      : call(args),
        shape(block),
        channels(static_cast<int>(args.channels)),
        pixels(static_cast<int>(args.pixels)),
        activation(args.slopes),
        vertical(args.branch.vertical, args.branch.in.height),
        horizontal(args.branch.horizontal, args.branch.in.width),
        width(static_cast<unsigned>(args.branch.out.width)),
        branch_width(static_cast<unsigned>(args.branch.in.width)),
        branch_pixels(static_cast<unsigned>(args.branch.in.height * args.branch.in.width)) {
    if (args.samples * args.pixels > INT32_MAX - kMostPixelsAtOnce * kBlockThreads)
      throw std::length_error("a batch has too many pixels for the CUDA kernels; use a smaller one");
  }

  dim3 grid() const { return blocks(call.samples, call.split.channel_groups, call.split.chunks); }
};

// A value for only_after, which is known only when `first` and kCount others are.
template <int kCount, class Real>
__device__ Real after_all(RealOf<Real> first, [[maybe_unused]] const Real* others) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) {
    for (int i = 0; i != kCount; ++i)
      first = __int_as_float(__float_as_int(first) ^ __float_as_int(others[i]));
  }
#endif
  return first;
}

template <class T, int kWidth, class Rule, bool kSharesTerms>
class FormulaThread {
 public:
  using Real = RealOf<T>;
  using Channels = Pack<T, kWidth>;

  struct Inputs {
    typename Channels::Bits features[Pointwise::kMaxInputs];
    PackSigns<kWidth> signs;
    Real rgb[kMaxColours];
    Real noise;
    typename Channels::Bits branch[4];
    Real branch_weights[4];
  };

  // All threads must construct it.
  __device__ explicit FormulaThread(const PointwiseLaunch<Real>& launched)
      : place(launched.shape),
        launched_(launched),
        args_(launched.call),
        terms_(place, blockIdx.x, launched.channels,
               [&](int term) { return launched.call.terms[term_index<Rule>(term)]; }) {}

  __device__ bool has_channels() const { return place.channel < launched_.channels; }
  __device__ unsigned position_of(int pixel) const { return blockIdx.x * launched_.pixels + pixel; }

  // Zeros, unless the pixel is there.
  __device__ Inputs load(int pixel, bool is_there) const {
    Inputs inputs = {};
    if (!is_there) return inputs;
    const int64_t element = element_of(pixel);
    for (int input = 0; input < Rule::kInputs; ++input) {
      if (args_.inputs[input] != nullptr)
        inputs.features[input] = Channels::load_bits(args_.inputs[input], element);
    }
    if (kReadsSigns<Rule>) inputs.signs = PackSigns<kWidth>::load(args_.signs, element);
    if (Rule::kReadsRgb && args_.rgb_input != nullptr) {
      const Real* rgb = static_cast<const Real*>(args_.rgb_input) +
                        int64_t{position_of(pixel)} * static_cast<unsigned>(args_.colours);
      for (int colour = 0; colour < kMaxColours; ++colour) {
        if (colour < args_.colours) inputs.rgb[colour] = rgb[colour];
      }
    }
    inputs.noise = args_.noise.at<Real>(blockIdx.x, pixel);
    if constexpr (kIsBranched<Rule>) load_branch(pixel, inputs);
    return inputs;
  }

  // Stores the outputs if the pixel is `owned`. `use(i, value)` gets channel i of the first, and returns what
  // it computes last.
  template <class Use>
  __device__ void compute(int pixel, bool owned, const Inputs& inputs, Real* rgb, const Use& use) {
    Channels features[Pointwise::kMaxInputs];
    for (int input = 0; input < Pointwise::kMaxInputs; ++input)
      features[input] = Channels::of(inputs.features[input]);
    Channels outputs[Pointwise::kMaxOutputs];
    PackSigns<kWidth> signs;
    // A channel reads its terms when the one before is all done, or the terms of many would be held at once.
    Real previous = features[0].get(0);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      Real given[] = {features[0].get(i), features[1].get(i), features[2].get(i)};
      if constexpr (kIsBranched<Rule>) given[Rule::kInputs] = upsampled_branch(inputs, i);
      const auto terms = terms_.get(i, previous);
      Real results[Pointwise::kMaxOutputs];
      Rule::apply(Element<Real, Real>{launched_.activation, inputs.noise, inputs.rgb, given, terms.at,
                                      results, sums_[i], rgb, inputs.signs.slope(i, launched_.activation)});
      for (int output = 0; output < Rule::kOutputs; ++output) outputs[output].set(i, results[output]);
      if constexpr (kWritesSigns<Rule>) signs.set(i, results[kSignedOutput], launched_.activation);
      previous = after_all<Rule::kOutputs - 1>(use(i, results[0]), results + 1);
      previous = after_all<Rule::kSums>(previous, sums_[i]);
      previous = after_all<Rule::kWritesRgb ? kMaxColours : 0>(previous, rgb);
    }
    for (int output = 0; output < Rule::kOutputs; ++output)
      outputs[output].store_if(owned && args_.outputs[output] != nullptr, args_.outputs[output],
                               element_of(pixel));
    if (kWritesSigns<Rule> && owned && args_.signs != nullptr) signs.store(args_.signs, element_of(pixel));
  }

  __device__ void forget_sums() { memset(sums_, 0, sizeof(sums_)); }

  // All threads must call it.
  __device__ void write_sums() const {
    if (args_.sums == nullptr) return;
    Real* target = static_cast<Real*>(args_.sums) +
                   (blockIdx.x * args_.split.chunks + blockIdx.z) * args_.term_count * args_.channels;
#pragma unroll
    for (int term = 0; term < Rule::kSums; ++term) {
      Real values[kWidth];
      for (int i = 0; i < kWidth; ++i) values[i] = sums_[i][term];
      if (term < args_.term_count) place.write_sums(values, args_.channels, target + term * args_.channels);
    }
  }

  const BlockPosition<kWidth> place;

 private:
  __device__ int64_t element_of(int pixel) const { return element_at(position_of(pixel)); }
  __device__ int64_t element_at(unsigned position) const {
    return int64_t{position} * static_cast<unsigned>(launched_.channels) +
           static_cast<unsigned>(place.channel);
  }

  // Neighbours read the same packs, so most come from the cache.
  __device__ void load_branch(unsigned pixel, Inputs& inputs) const {
    const unsigned row = pixel / launched_.width;
    for (int i = 0; i < 4; ++i) {
      const auto down = launched_.vertical.input(static_cast<int>(row), i / 2);
      const auto across = launched_.horizontal.input(static_cast<int>(pixel - row * launched_.width), i % 2);
      const unsigned position =
          blockIdx.x * launched_.branch_pixels + down.index * launched_.branch_width + across.index;
      inputs.branch[i] = Channels::load_bits(args_.branch.x, element_at(position));
      inputs.branch_weights[i] = down.weight * across.weight;
    }
  }

  __device__ static Real upsampled_branch(const Inputs& inputs, int channel) {
    Real sum = 0;
    for (int i = 0; i < 4; ++i) sum += Channels::of(inputs.branch[i]).get(channel) * inputs.branch_weights[i];
    return sum;
  }

  const PointwiseLaunch<Real>& launched_;
  const Pointwise& args_;
  const ChannelTerms<Real, kWidth, max(kLoadedTerms<Rule>, 1), kSharesTerms> terms_;
  Real sums_[kWidth][kAllTerms] = {};
};

}  // namespace topgan::ops::TOPGAN_BACKEND
