// The rows of a block walk down its chunk of the pixels.
#include "ops/cuda/formula_thread.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <class Real>
struct ChunkLaunch {
  PointwiseLaunch<Real> formula;
  int chunk_pixels;
};

template <class T, int kWidth, class Rule>
class ChunkWalk {
 public:
  using Real = RealOf<T>;

  __device__ explicit ChunkWalk(const ChunkLaunch<Real>& launched)
      : args_(launched.formula.call),
        thread_(launched.formula),
        begin_(static_cast<int>(blockIdx.z) * launched.chunk_pixels),
        end_(min(begin_ + launched.chunk_pixels, launched.formula.pixels)) {}

  // A turn loads several pixels before it computes any, since the compiler may not move a load ahead of a
  // store. All threads take the same number of turns, since they exchange their colours.
  __device__ void run() {
    const BlockPosition<kWidth>& place = thread_.place;
#pragma unroll 1
    for (int first = begin_; first < end_; first += kPixelsAtOnce * place.rows) {
      typename Thread::Inputs inputs[kPixelsAtOnce];
#pragma unroll
      for (int i = 0; i < kPixelsAtOnce; ++i) {
        const int pixel = first + i * place.rows + place.row;
        inputs[i] = thread_.load(pixel, has(pixel));
      }
#pragma unroll
      for (int i = 0; i < kPixelsAtOnce; ++i) {
        if (first + i * place.rows >= end_) break;
        const int pixel = first + i * place.rows + place.row;
        Real rgb[kMaxColours] = {};
        if (has(pixel))
          thread_.compute(pixel, /*owned=*/true, inputs[i], rgb, [](int /*i*/, Real value) { return value; });
        if (Rule::kWritesRgb && args_.rgb_output != nullptr) write_rgb(pixel, rgb);
      }
    }
    thread_.write_sums();
  }

 private:
  // The terms and the sums may take half of the registers. The loaded pixels take what the arithmetic leaves.
  static constexpr int kLoaded = kLoadedTerms<Rule>;
  static constexpr bool kSharesTerms = (kLoaded + Rule::kSums) * kWidth > 64;
  static constexpr int kHeld = ((kSharesTerms ? 0 : kLoaded) + Rule::kSums) * kWidth;
  static constexpr int kPixelsAtOnce =
      kWidth == 1 || (Rule::kDoubleBackward && Rule::kTerms == kAllTerms)
          ? 1
          : (kHeld > 40 || Rule::kSums > 1 || kIsBranched<Rule> ? 2 : kMostPixelsAtOnce);

  using Thread = FormulaThread<T, kWidth, Rule, kSharesTerms>;

  __device__ bool has(int pixel) const { return thread_.has_channels() && pixel < end_; }

  __device__ void write_rgb(int pixel, Real* rgb) const {
#pragma unroll 1
    for (int distance = 1; distance < thread_.place.lanes; distance *= 2) {
      for (int colour = 0; colour < kMaxColours; ++colour)
        rgb[colour] += __shfl_xor_sync(~0U, rgb[colour], distance);
    }
    if (thread_.place.lane != 0 || pixel >= end_) return;
    Real* target = static_cast<Real*>(args_.rgb_output) +
                   (blockIdx.y * args_.samples * args_.pixels + thread_.position_of(pixel)) * args_.colours;
    for (int colour = 0; colour < kMaxColours; ++colour) {
      if (colour < args_.colours) target[colour] = rgb[colour];
    }
  }

  const Pointwise& args_;
  Thread thread_;
  const int begin_, end_;
};

template <class T, int kWidth, class Rule>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<T>)
    pointwise_kernel(const __grid_constant__ ChunkLaunch<RealOf<T>> launched) {
  ChunkWalk<T, kWidth, Rule>(launched).run();
}

}  // namespace

void pointwise(const Pointwise& args, Stream stream) {
  if (args.filter.y != nullptr) return filtered_pointwise(args, stream);
  with_packs(args.type, args.channels, [&](auto element, auto width) {
    using T = decltype(element);
    using Width = decltype(width);
    const ChunkLaunch<RealOf<T>> launched{{args, BlockShape(args.type, args.channels)},
                                          static_cast<int>(ceil_div(args.pixels, args.split.chunks))};
    with_formula<(Width::value > 1)>(args, [&](auto rule) {
      launch(pointwise_kernel<T, Width::value, decltype(rule)>, launched.formula.grid(), stream, launched);
    });
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
