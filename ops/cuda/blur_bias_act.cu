#include "ops/backend/pointwise_formulas.h"
#include "ops/cuda/channel_terms.cuh"
#include "ops/cuda/fir_tile.cuh"
#include "ops/cuda/signs.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <class Real>
struct BlurLaunch {
  BlurBiasAct call;
  FirTiling<Real> tiling;
  PiecewiseLinear<Real> activation;
};

template <class T, int kWidth>
struct BlurBiasActRule {
  using Tile = FirTile<T, kWidth, kBlurTaps, 1, 1>;
  using Real = RealOf<T>;

  const BlurLaunch<Real>& args;
  const Tile& tile;
  const ChannelTerms<Real, kWidth, kStyleTerms, (kWidth > 1)> terms;

  // All threads must construct it.
  __device__ BlurBiasActRule(const BlurLaunch<Real>& launched, const Tile& own_tile)
      : args(launched), tile(own_tile), terms(tile.place, tile.sample, args.tiling.channels, [&](int term) {
          return launched.call.terms[term];
        }) {}

  __device__ Terms<Real, kStyleTerms> channel(int i, Real after) const { return terms.get(i, after); }

  struct Output {
    Real noise;
    Pack<T, kWidth> blurred, y;
  };

  __device__ Output begin(OutputPlace at) const {
    const PerSample& noise = args.call.noise;
    if (noise.data == nullptr || !at.inside) return {noise.absent};
    return {row_of<Real>(noise, tile.sample)[at.first + at.column]};
  }

  __device__ void finish(const Terms<Real, kStyleTerms>& channel, int i, Real value, Output& output) const {
    output.blurred.set(i, value);
    output.y.set(i, args.activation(preactivation<kStyleTerms>(value, channel.at, output.noise)) *
                        channel.at[kOutputScale]);
  }

  __device__ void store(OutputPlace at, const Output& output) const {
    tile.store(output.y, args.tiling.y, at);
    // Without a branch, for the reason that store_if gives.
    void* kept = args.call.blurred;
    at.inside = at.inside && kept != nullptr;
    tile.store(output.blurred, kept != nullptr ? kept : args.tiling.y, at);
  }
};

template <class T, int kWidth>
struct BlurSlopeRule {
  using Tile = FirTile<T, kWidth, kBlurTaps, 1, 1>;
  using Real = RealOf<T>;

  struct Channel {};
  struct Output {
    bool inside;
    PackSigns<kWidth> signs;
    Pack<T, kWidth> dx;
  };

  const BlurLaunch<Real>& args;
  const Tile& tile;
  Real sums[kWidth] = {};

  __device__ static Channel channel(int /*i*/, Real /*after*/) { return {}; }

  __device__ Output begin(OutputPlace at) const {
    if (!at.inside) return {};
    return {true, PackSigns<kWidth>::load(args.call.signs, tile.element(at))};
  }

  __device__ void finish(Channel /*channel*/, int i, Real value, Output& output) {
    const Real gradient = value * output.signs.slope(i, args.activation);
    output.dx.set(i, gradient);
    if (output.inside) sums[i] += gradient;
    compute_now(sums[i]);
  }

  __device__ void store(OutputPlace at, const Output& output) const {
    tile.store(output.dx, args.tiling.y, at);
  }
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<T>)
    blur_then_bias_act(const __grid_constant__ BlurLaunch<RealOf<T>> args) {
  const typename BlurBiasActRule<T, kWidth>::Tile tile(args.tiling);
  BlurBiasActRule<T, kWidth> rule(args, tile);
  if (tile.has_work()) tile.run(rule);
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<T>)
    blur_then_slope(const __grid_constant__ BlurLaunch<RealOf<T>> args) {
  const typename BlurSlopeRule<T, kWidth>::Tile tile(args.tiling);
  BlurSlopeRule<T, kWidth> rule{args, tile};
  if (tile.has_work()) tile.run(rule);
  if (args.call.sums == nullptr) return;
  const int64_t channels = args.tiling.channels;
  tile.place.write_sums(rule.sums, channels, static_cast<RealOf<T>*>(args.call.sums) + blockIdx.x * channels);
}

}  // namespace

void blur_bias_act(const BlurBiasAct& args, Stream stream) {
  with_packs(args.blur.type, args.blur.channels, [&](auto element, auto width) {
    using T = decltype(element);
    using Real = RealOf<T>;
    constexpr int kWidth = decltype(width)::value;
    const BlurLaunch<Real> launched{args, FirTiling<Real>(args.blur), PiecewiseLinear<Real>(args.slopes)};
    launch(args.signs != nullptr ? blur_then_slope<T, kWidth> : blur_then_bias_act<T, kWidth>,
           launched.tiling.grid(args.blur.samples), stream, launched);
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
