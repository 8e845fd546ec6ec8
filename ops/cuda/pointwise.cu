// A block takes one sample (x), one group of its channels (y) and one chunk of its pixels (z). A thread stays
// with one pack of channels, so its terms and its sums stay on the chip while it walks down the pixels.
#include "ops/backend/pointwise_formulas.h"
#include "ops/cuda/channel_terms.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int kMostPixelsAtOnce = 4;  // Of one thread.

// In the kernel's own types, since most cards are slow with doubles and with 64-bit integers.
template <class Real>
struct PointwiseLaunch {
  Pointwise call;
  BlockShape shape;
  int channels, pixels, chunk_pixels;
  PiecewiseLinear<Real> activation;
  BranchAxis<Real> vertical, horizontal;
  unsigned width, branch_width, branch_pixels;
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

template <class T, int kWidth, class Rule>
class PointwiseThread {
 public:
  using Real = RealOf<T>;

  __device__ explicit PointwiseThread(const PointwiseLaunch<Real>& launched)
      : launched_(launched),
        args_(launched.call),
        place_(launched.shape),
        begin_(static_cast<int>(blockIdx.z) * launched.chunk_pixels),
        end_(min(begin_ + launched.chunk_pixels, launched.pixels)),
        terms_(place_, blockIdx.x, launched.channels,
               [&](int term) { return launched.call.terms[term_index<Rule>(term)]; }) {}

  // A turn loads several pixels before it computes any, since the compiler may not move a load ahead of a
  // store. All threads take the same number of turns, since they exchange their colours.
  __device__ void run() {
#pragma unroll 1
    for (int first = begin_; first < end_; first += kPixelsAtOnce * place_.rows) {
      Inputs inputs[kPixelsAtOnce];
#pragma unroll
      for (int i = 0; i < kPixelsAtOnce; ++i) inputs[i] = load(first + i * place_.rows + place_.row);
#pragma unroll
      for (int i = 0; i < kPixelsAtOnce; ++i) {
        if (first + i * place_.rows >= end_) break;
        const int pixel = first + i * place_.rows + place_.row;
        Real rgb[kMaxColours] = {};
        if (has(pixel)) compute(pixel, inputs[i], rgb);
        if (Rule::kWritesRgb && args_.rgb_output != nullptr) write_rgb(pixel, rgb);
      }
    }
    if (args_.sums != nullptr) write_sums();
  }

 private:
  using Channels = Pack<T, kWidth>;

  struct Inputs {
    typename Channels::Bits features[Pointwise::kMaxInputs];
    Real rgb[kMaxColours];
    Real noise;
    typename Channels::Bits branch[4];
    Real branch_weights[4];
  };

  // The terms and the sums may take half of the registers. The loaded pixels take what the arithmetic leaves.
  static constexpr int kLoaded = kLoadedTerms<Rule>;
  static constexpr bool kSharesTerms = (kLoaded + Rule::kSums) * kWidth > 64;
  static constexpr int kHeld = ((kSharesTerms ? 0 : kLoaded) + Rule::kSums) * kWidth;
  static constexpr int kPixelsAtOnce =
      kWidth == 1 || (Rule::kDoubleBackward && Rule::kTerms == kAllTerms)
          ? 1
          : (kHeld > 40 || Rule::kSums > 1 || kIsBranched<Rule> ? 2 : kMostPixelsAtOnce);

  __device__ bool has(int pixel) const { return place_.channel < launched_.channels && pixel < end_; }
  __device__ unsigned position_of(int pixel) const { return blockIdx.x * launched_.pixels + pixel; }
  __device__ int64_t element_of(int pixel) const { return element_at(position_of(pixel)); }
  __device__ int64_t element_at(unsigned position) const {
    return int64_t{position} * static_cast<unsigned>(launched_.channels) +
           static_cast<unsigned>(place_.channel);
  }

  __device__ Inputs load(int pixel) const {
    Inputs inputs = {};
    if (!has(pixel)) return inputs;
    const int64_t element = element_of(pixel);
    for (int input = 0; input < Rule::kInputs; ++input) {
      if (args_.inputs[input] != nullptr)
        inputs.features[input] = Channels::load_bits(args_.inputs[input], element);
    }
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

  __device__ void compute(int pixel, const Inputs& inputs, Real* rgb) {
    Channels features[Pointwise::kMaxInputs];
    for (int input = 0; input < Pointwise::kMaxInputs; ++input)
      features[input] = Channels::of(inputs.features[input]);
    Channels outputs[Pointwise::kMaxOutputs];
    // A channel reads its terms when the one before is all done, or the terms of many would be held at once.
    Real previous = features[0].get(0);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      Real given[] = {features[0].get(i), features[1].get(i), features[2].get(i)};
      if constexpr (kIsBranched<Rule>) given[Rule::kInputs] = upsampled_branch(inputs, i);
      const auto terms = terms_.get(i, previous);
      Real results[Pointwise::kMaxOutputs];
      Rule::apply(Element<Real, Real>{launched_.activation, inputs.noise, inputs.rgb, given, terms.at,
                                      results, sums_[i], rgb});
      for (int output = 0; output < Rule::kOutputs; ++output) outputs[output].set(i, results[output]);
      previous = after_all<Rule::kOutputs>(0, results);
      previous = after_all<Rule::kSums>(previous, sums_[i]);
      previous = after_all<Rule::kWritesRgb ? kMaxColours : 0>(previous, rgb);
    }
    for (int output = 0; output < Rule::kOutputs; ++output) {
      outputs[output].store_if(args_.outputs[output] != nullptr, args_.outputs[output], element_of(pixel));
    }
  }

  __device__ void write_rgb(int pixel, Real* rgb) const {
#pragma unroll 1
    for (int distance = 1; distance < place_.lanes; distance *= 2) {
      for (int colour = 0; colour < kMaxColours; ++colour)
        rgb[colour] += __shfl_xor_sync(~0U, rgb[colour], distance);
    }
    if (place_.lane != 0 || pixel >= end_) return;
    Real* target = static_cast<Real*>(args_.rgb_output) +
                   (blockIdx.y * args_.samples * args_.pixels + position_of(pixel)) * args_.colours;
    for (int colour = 0; colour < kMaxColours; ++colour) {
      if (colour < args_.colours) target[colour] = rgb[colour];
    }
  }

  __device__ void write_sums() const {
    Real* target = static_cast<Real*>(args_.sums) +
                   (blockIdx.x * args_.split.chunks + blockIdx.z) * args_.term_count * args_.channels;
#pragma unroll
    for (int term = 0; term < Rule::kSums; ++term) {
      Real values[kWidth];
      for (int i = 0; i < kWidth; ++i) values[i] = sums_[i][term];
      if (term < args_.term_count) place_.write_sums(values, args_.channels, target + term * args_.channels);
    }
  }

  const PointwiseLaunch<Real>& launched_;
  const Pointwise& args_;
  const BlockPosition<kWidth> place_;
  const int begin_, end_;
  const ChannelTerms<Real, kWidth, kLoaded, kSharesTerms> terms_;
  Real sums_[kWidth][kAllTerms] = {};
};

template <class T, int kWidth, class Rule>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<T>)
    pointwise_kernel(const __grid_constant__ PointwiseLaunch<RealOf<T>> launched) {
  PointwiseThread<T, kWidth, Rule>(launched).run();
}

}  // namespace

void pointwise(const Pointwise& args, Stream stream) {
  if (args.samples * args.pixels > INT32_MAX - kMostPixelsAtOnce * kBlockThreads)
    throw std::length_error("a batch has too many pixels for the CUDA kernels; use a smaller one");
  with_packs(args.type, args.channels, [&](auto element, auto width) {
    using T = decltype(element);
    using Width = decltype(width);
    const PointwiseLaunch<RealOf<T>> launched{
        args,
        BlockShape(args.type, args.channels),
        static_cast<int>(args.channels),
        static_cast<int>(args.pixels),
        static_cast<int>(ceil_div(args.pixels, args.split.chunks)),
        PiecewiseLinear<RealOf<T>>(args.slopes),
        {args.branch.vertical, args.branch.in.height},
        {args.branch.horizontal, args.branch.in.width},
        static_cast<unsigned>(args.branch.out.width),
        static_cast<unsigned>(args.branch.in.width),
        static_cast<unsigned>(args.branch.in.height * args.branch.in.width)};
    with_formula<(Width::value > 1)>(args, [&](auto rule) {
      launch(pointwise_kernel<T, Width::value, decltype(rule)>,
             blocks(args.samples, args.split.channel_groups, args.split.chunks), stream, launched);
    });
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
