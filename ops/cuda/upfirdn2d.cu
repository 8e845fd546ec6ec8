// The filters that training uses have unrolled kernels. Any other takes a thread for each pack of outputs.
#include "ops/cuda/fir_tile.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <class Real>
struct FirLaunch {
  Upfirdn2d call;
  FirTiling<Real> tiling;
};

// Only an upsampling is given an addend in training.
template <class T, int kWidth, int kTaps, int kUp, int kDown>
struct PlainFir {
  using Real = RealOf<T>;
  using Tile = FirTile<T, kWidth, kTaps, kUp, kDown>;

  struct Channel {};
  struct Output {
    typename Tile::Bits addend;
    Pack<T, kWidth> y;
  };

  const Upfirdn2d& call;
  const Tile& tile;

  __device__ Output begin(OutputPlace at) const {
    if (kUp == 1 || call.addend == nullptr) return {};
    return {tile.load(call.addend, at)};
  }

  __device__ static Channel channel(int /*i*/, Real /*after*/) { return {}; }

  __device__ static void finish(Channel /*channel*/, int i, Real value, Output& output) {
    output.y.set(i, kUp == 1 ? value : value + Pack<T, kWidth>::of(output.addend).get(i));
  }

  __device__ void store(OutputPlace at, const Output& output) const { tile.store(output.y, call.y, at); }
};

template <class T, int kWidth, int kTaps, int kUp, int kDown>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<T>)
    fir_unrolled(const __grid_constant__ FirLaunch<RealOf<T>> args) {
  using Rule = PlainFir<T, kWidth, kTaps, kUp, kDown>;
  const typename Rule::Tile tile(args.tiling);
  Rule rule{args.call, tile};
  if (tile.has_work()) tile.run(rule);
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads)
    fir_general(const __grid_constant__ FirLaunch<RealOf<T>> args) {
  using Real = RealOf<T>;
  const Upfirdn2d& call = args.call;
  const int64_t at = thread_index() * kWidth;
  const int64_t pixel = at / call.channels;
  const int64_t row = pixel / call.out.width;
  const int64_t sample = row / call.out.height;
  if (sample >= call.samples) return;
  const FirSpan down = fir_span(row - sample * call.out.height, call.vertical, call.in.height);
  const FirSpan across = fir_span(pixel - row * call.out.width, call.horizontal, call.in.width);
  Real sums[kWidth] = {};
#pragma unroll 1
  for (int y = down.begin; y < down.end; ++y) {
    const Real tap = args.tiling.vertical.taps[down.first_tap + (y - down.begin) * call.vertical.up];
    const int64_t first =
        (sample * call.in.height + y) * call.in.width * call.channels + at - pixel * call.channels;
#pragma unroll 1
    for (int x = across.begin; x < across.end; ++x) {
      const Real factor =
          tap * args.tiling.horizontal.taps[across.first_tap + (x - across.begin) * call.horizontal.up];
      const auto pack = Pack<T, kWidth>::load(call.x, first + x * call.channels);
      for (int i = 0; i < kWidth; ++i) sums[i] += factor * pack.get(i);
    }
  }
  Pack<T, kWidth> y = {};
  if (call.addend != nullptr) y = Pack<T, kWidth>::load(call.addend, at);
  for (int i = 0; i < kWidth; ++i) y.set(i, sums[i] + y.get(i));
  y.store(call.y, at);
}

// Launches the kernel for these taps and factors if they are the call's, and says whether it did.
template <class T, int kWidth, int kTaps, int kUp, int kDown>
bool try_unrolled(const FirLaunch<RealOf<T>>& launched, Stream stream) {
  const Upfirdn2d& args = launched.call;
  const auto suits = [](const FirAxis& axis) {
    return axis.size == kTaps && axis.up == kUp && axis.down == kDown;
  };
  if (!suits(args.vertical) || !suits(args.horizontal) || (kUp == 1 && args.addend != nullptr)) return false;
  launch(fir_unrolled<T, kWidth, kTaps, kUp, kDown>, launched.tiling.grid(args.samples), stream, launched);
  return true;
}

}  // namespace

void upfirdn2d(const Upfirdn2d& args, Stream stream) {
  with_packs(args.type, args.channels, [&](auto element, auto width) {
    using T = decltype(element);
    constexpr int kWidth = decltype(width)::value;
    const FirLaunch<RealOf<T>> launched{args, FirTiling<RealOf<T>>(args)};
    // Features come in packs, and pictures in float32.
    if constexpr (kWidth > 1 || std::is_same_v<T, float>) {
      if (try_unrolled<T, kWidth, kBlurTaps, 1, 1>(launched, stream) ||
          try_unrolled<T, kWidth, kBlurTaps, 2, 1>(launched, stream) ||
          try_unrolled<T, kWidth, kBlurTaps, 1, 2>(launched, stream))
        return;
    }
    if constexpr (kWidth == 1 && std::is_same_v<T, float>) {
      if (try_unrolled<T, kWidth, kWarpTaps, 2, 1>(launched, stream) ||
          try_unrolled<T, kWidth, kWarpTaps, 1, 2>(launched, stream))
        return;
    }
    const int64_t packs = args.samples * args.out.height * args.out.width * args.channels / kWidth;
    launch(fir_general<T, kWidth>, blocks(ceil_div(packs, kBlockThreads)), stream, launched);
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
