#include "ops/backend/pointwise_formulas.h"
#include "ops/cuda/fir_tile.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <class Real>
struct BlurLaunch {
  BlurBiasAct call;
  FirTiling<Real> tiling;
  PiecewiseLinear<Real> activation;
};

template <class T, int kWidth>
using BlurTile = FirTile<T, kWidth, kBlurTaps, 1, 1>;

template <class T, int kWidth, int kTerms>
__device__ void load_terms(const BlurBiasAct& args, const BlurTile<T, kWidth>& tile,
                           RealOf<T> (&terms)[kWidth][kTerms]) {
#pragma unroll
  for (int term = 0; term < kTerms; ++term) {
    for (int i = 0; i < kWidth; ++i)
      terms[i][term] = args.terms[term].at<RealOf<T>>(tile.sample, tile.place.channel + i);
  }
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads, 1)
    blur_first(const __grid_constant__ BlurLaunch<RealOf<T>> args) {
  using Real = RealOf<T>;
  const BlurTile<T, kWidth> tile(args.tiling);
  if (!tile.has_work()) return;
  Real terms[kWidth][kStyleTerms];
  load_terms(args.call, tile, terms);
  const bool keeps_blurred = args.call.blurred != nullptr;
  T* target = tile.in_output(static_cast<T*>(args.tiling.y));
  T* kept = keeps_blurred ? tile.in_output(static_cast<T*>(args.call.blurred)) : target;
  tile.run([](int /*i*/, Real x) { return x; },
           [&](int pixel, const Real* values) {
             const Real noise = args.call.noise.template at<Real>(tile.sample, pixel);
             Pack<T, kWidth> blurred;
             Pack<T, kWidth> y;
             for (int i = 0; i < kWidth; ++i) {
               blurred.set(i, values[i]);
               y.set(i, args.activation(preactivation<kStyleTerms>(values[i], terms[i], noise)) *
                            terms[i][kOutputScale]);
             }
             if (keeps_blurred) blurred.store(advanced(kept, pixel, args.tiling.channels));
             y.store(advanced(target, pixel, args.tiling.channels));
           });
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads, 1)
    bias_act_first(const __grid_constant__ BlurLaunch<RealOf<T>> args) {
  using Real = RealOf<T>;
  const BlurTile<T, kWidth> tile(args.tiling);
  if (!tile.has_work()) return;
  Real terms[kWidth][kBiasTerms];
  load_terms(args.call, tile, terms);
  T* target = tile.in_output(static_cast<T*>(args.tiling.y));
  tile.run([&](int i, Real x) { return args.activation(x + terms[i][kBias]); },
           [&](int pixel, const Real* values) {
             Pack<T, kWidth> y;
             for (int i = 0; i < kWidth; ++i) y.set(i, values[i]);
             y.store(advanced(target, pixel, args.tiling.channels));
           });
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads, 1)
    bias_act_first_backward(const __grid_constant__ BlurLaunch<RealOf<T>> args) {
  using Real = RealOf<T>;
  const BlurTile<T, kWidth> tile(args.tiling);
  Real sums[kWidth] = {};
  if (tile.has_work()) {
    Real terms[kWidth][kBiasTerms];
    load_terms(args.call, tile, terms);
    const T* unblurred = tile.in_output(static_cast<const T*>(args.call.unblurred));
    T* target = tile.in_output(static_cast<T*>(args.tiling.y));
    tile.run([](int /*i*/, Real dy) { return dy; },
             [&](int pixel, const Real* values) {
               const auto x = Pack<T, kWidth>::load(advanced(unblurred, pixel, args.tiling.channels));
               Pack<T, kWidth> dx;
               for (int i = 0; i < kWidth; ++i) {
                 const Real gradient = values[i] * args.activation.slope(x.get(i) + terms[i][kBias]);
                 dx.set(i, gradient);
                 sums[i] += gradient;
               }
               dx.store(advanced(target, pixel, args.tiling.channels));
             });
  }
  if (args.call.sums == nullptr) return;
  const int64_t channels = args.tiling.channels;
  tile.place.write_sums(sums, channels, static_cast<Real*>(args.call.sums) + blockIdx.x * channels);
}

}  // namespace

void blur_bias_act(const BlurBiasAct& args, Stream stream) {
  with_packs(args.blur.type, args.blur.channels, [&](auto element, auto width) {
    using T = decltype(element);
    using Real = RealOf<T>;
    constexpr int kWidth = decltype(width)::value;
    const BlurLaunch<Real> launched{args, FirTiling<Real>(args.blur), PiecewiseLinear<Real>(args.slopes)};
    const auto forward =
        args.pass == BlurPass::kBlurFirst ? blur_first<T, kWidth> : bias_act_first<T, kWidth>;
    launch(args.pass == BlurPass::kBiasActFirstBackward ? bias_act_first_backward<T, kWidth> : forward,
           launched.tiling.grid(args.blur.samples), stream, launched);
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
