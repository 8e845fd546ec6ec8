// A block takes one chunk of pixels and one group of channels. A thread stays with one pack of channels, so
// its terms and its sums stay in registers while it walks down the pixels.
#include "ops/backend/pointwise_formulas.h"
#include "ops/cuda/launch.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

struct PointwiseLaunch {
  Pointwise call;
  BlockShape shape;
  int chunk_pixels;
};

template <class T, int kWidth, class Rule>
class PointwiseThread {
 public:
  using Real = RealOf<T>;

  __device__ explicit PointwiseThread(const PointwiseLaunch& launched)
      : args_(launched.call),
        place_(launched.shape),
        sample_(blockIdx.x / static_cast<unsigned>(args_.split.chunks)),
        begin_(static_cast<int>(blockIdx.x - sample_ * args_.split.chunks) * launched.chunk_pixels),
        end_(min(begin_ + launched.chunk_pixels, static_cast<int>(args_.pixels))),
        has_channels_(place_.channel < args_.channels) {
    if constexpr (kSharesTerms) {
      // The padding spreads the lanes over the banks.
      __shared__ Real shared[cuda_geometry::kMaxLanes][kWidth * kLoaded + 1];
      shared_terms_ = shared[place_.lane];
      for (int term = place_.row; term < kLoaded; term += place_.rows) load_term(term, shared[place_.lane]);
      __syncthreads();
    } else {
#pragma unroll
      for (int term = 0; term < kLoaded; ++term) load_term(term, own_terms_);
    }
  }

  // All threads take the same number of turns, since they exchange their colours.
  __device__ void run() {
#pragma unroll 1
    for (int first = begin_; first < end_; first += place_.rows) {
      const int pixel = first + place_.row;
      Real rgb[kMaxColours] = {};
      if (has_channels_ && pixel < end_) compute(pixel, rgb);
      if (Rule::kWritesRgb && args_.rgb_output != nullptr) write_rgb(pixel, rgb);
    }
    if (args_.sums != nullptr) write_sums();
  }

 private:
  using Channels = Pack<T, kWidth>;
  static constexpr int kLoaded = kLoadedTerms<Rule>;
  static constexpr bool kSharesTerms = kLoaded * kWidth > 64;  // More would not fit the registers.

  __device__ void load_term(int term, Real* terms) const {
    const PerSample& values = args_.terms[term_index<Rule>(term)];
    for (int i = 0; i < kWidth; ++i) terms[i * kLoaded + term] = values.absent;
    if (values.data == nullptr || !has_channels_) return;
    const Real* row = static_cast<const Real*>(values.data) + sample_ * values.stride + place_.channel;
    for (int i = 0; i < kWidth; ++i) terms[i * kLoaded + term] = row[i];
  }

  __device__ Real term_at(int index) const {
    if constexpr (kSharesTerms) {
      return shared_terms_[index];
    } else {
      return own_terms_[index];
    }
  }

  __device__ void compute(int pixel, Real* rgb) {
    const int64_t position = sample_ * args_.pixels + pixel;
    const int64_t at = position * args_.channels + place_.channel;
    Channels inputs[Pointwise::kMaxInputs] = {};
    for (int input = 0; input < Rule::kInputs; ++input) {
      if (args_.inputs[input] != nullptr) inputs[input] = Channels::load(args_.inputs[input], at);
    }
    Real rgb_input[kMaxColours] = {};
    for (int colour = 0; Rule::kReadsRgb && colour < kMaxColours; ++colour) {
      if (args_.rgb_input != nullptr && colour < args_.colours)
        rgb_input[colour] = static_cast<const Real*>(args_.rgb_input)[position * args_.colours + colour];
    }
    const Real noise = args_.noise.at<Real>(sample_, pixel);

    Channels outputs[Pointwise::kMaxOutputs];
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const Real given[] = {inputs[0].get(i), inputs[1].get(i), inputs[2].get(i)};
      Real terms[kLoaded];
      for (int term = 0; term < kLoaded; ++term) terms[term] = term_at(i * kLoaded + term);
      Real results[Pointwise::kMaxOutputs];
      Rule::apply(Element<Real, Real>{activation_, noise, rgb_input, given, terms, results, sums_[i], rgb});
      for (int output = 0; output < Rule::kOutputs; ++output) outputs[output].set(i, results[output]);
    }
    for (int output = 0; output < Rule::kOutputs; ++output) {
      if (args_.outputs[output] != nullptr) outputs[output].store(args_.outputs[output], at);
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
                   ((blockIdx.y * args_.samples + sample_) * args_.pixels + pixel) * args_.colours;
    for (int colour = 0; colour < kMaxColours; ++colour) {
      if (colour < args_.colours) target[colour] = rgb[colour];
    }
  }

  __device__ void write_sums() const {
    Real* target = static_cast<Real*>(args_.sums) + int64_t{blockIdx.x} * args_.term_count * args_.channels;
#pragma unroll
    for (int term = 0; term < Rule::kSums; ++term) {
      Real values[kWidth];
      for (int i = 0; i < kWidth; ++i) values[i] = sums_[i][term];
      if (term < args_.term_count) place_.write_sums(values, args_.channels, target + term * args_.channels);
    }
  }

  const Pointwise& args_;
  const BlockPosition<kWidth> place_;
  const int64_t sample_;
  const int begin_, end_;
  const bool has_channels_;
  const PiecewiseLinear<Real> activation_{args_.slopes};
  Real own_terms_[kWidth * kLoaded];
  const volatile Real* shared_terms_ = nullptr;  // Or the compiler would move them back into registers.
  Real sums_[kWidth][kAllTerms] = {};
};

template <class T, int kWidth, class Rule>
__global__ void __launch_bounds__(kBlockThreads, 1)
    pointwise_kernel(const __grid_constant__ PointwiseLaunch launched) {
  PointwiseThread<T, kWidth, Rule>(launched).run();
}

}  // namespace

void pointwise(const Pointwise& args, Stream stream) {
  check_sample_size(args.pixels);
  const PointwiseLaunch launched{args, BlockShape(args.type, args.channels),
                                 static_cast<int>(ceil_div(args.pixels, args.split.chunks))};
  with_packs(args.type, args.channels, [&](auto element, auto width) {
    using T = decltype(element);
    using Width = decltype(width);
    with_formula<(Width::value > 1)>(args, [&](auto rule) {
      launch(pointwise_kernel<T, Width::value, decltype(rule)>,
             blocks(args.samples * args.split.chunks, args.split.channel_groups), stream, launched);
    });
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
