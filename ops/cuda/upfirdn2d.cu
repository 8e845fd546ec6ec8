// A thread makes a short column of outputs for one pack of channels. It filters each input row once and
// shares the result among the column: 7 loads an output for the 4×4 blur, in place of 16.
#include "ops/cuda/launch.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int kColumn = 4;

// With its taps in the kernel's own type, since most cards are slow at converting doubles.
template <class Real>
struct Axis {
  int up, down, pad, size, inputs;
  Real taps[kMaxTaps];

  Axis(const FirAxis& axis, int64_t input_count)
      : up(axis.up), down(axis.down), pad(axis.pad), size(axis.size), inputs(static_cast<int>(input_count)) {
    for (int j = 0; j < kMaxTaps; ++j) taps[j] = static_cast<Real>(axis.taps[j]);
  }
  __device__ FirSpan span(int output) const { return fir_span(output, up, down, pad, size, inputs); }
};

template <class Real>
struct Problem {
  int64_t samples, channels;
  Extent out;
  Axis<Real> vertical, horizontal;
  const void* x;
  void* y;
};

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads) filter(const __grid_constant__ Problem<RealOf<T>> args) {
  using Real = RealOf<T>;
  const int64_t within_row = thread_index() * kWidth;
  const int64_t out_row = args.out.width * args.channels;
  if (within_row >= out_row) return;
  const int64_t column = within_row / args.channels;
  const int64_t channel = within_row - column * args.channels;
  const int top = static_cast<int>(blockIdx.y) * kColumn;
  const Axis<Real>& vertical = args.vertical;
  const Axis<Real>& horizontal = args.horizontal;
  const FirSpan across = horizontal.span(static_cast<int>(column));
  const int first_row = vertical.span(top).begin;
  const int end_row = min(vertical.span(top + kColumn - 1).end, vertical.inputs);

  for (int64_t sample = blockIdx.z; sample < args.samples; sample += gridDim.z) {
    Real sums[kColumn][kWidth] = {};
    for (int row = first_row; row < end_row; ++row) {
      Real filtered[kWidth] = {};
      int64_t at =
          ((sample * vertical.inputs + row) * horizontal.inputs + across.begin) * args.channels + channel;
      for (int j = 0; j < across.end - across.begin; ++j, at += args.channels) {
        const auto x = Pack<T, kWidth>::load(args.x, at);
        const Real tap = horizontal.taps[across.first_tap + j * horizontal.up];
        for (int i = 0; i < kWidth; ++i) filtered[i] += tap * x.get(i);
      }
#pragma unroll
      for (int output = 0; output < kColumn; ++output) {
        const int tap = row * vertical.up - ((top + output) * vertical.down - vertical.pad);
        if (tap < 0 || tap >= vertical.size) continue;
        for (int i = 0; i < kWidth; ++i) sums[output][i] += vertical.taps[tap] * filtered[i];
      }
    }
#pragma unroll
    for (int output = 0; output < kColumn; ++output) {
      if (top + output >= args.out.height) continue;
      Pack<T, kWidth> y;
      for (int i = 0; i < kWidth; ++i) y.set(i, sums[output][i]);
      y.store(args.y, (sample * args.out.height + top + output) * out_row + within_row);
    }
  }
}

}  // namespace

void upfirdn2d(const Upfirdn2d& args, Stream stream) {
  with_packs(args.type, args.channels, {args.x, args.y}, [&](auto element, auto width) {
    using T = decltype(element);
    constexpr int kWidth = decltype(width)::value;
    const Problem<RealOf<T>> problem{args.samples,
                                     args.channels,
                                     args.out,
                                     {args.vertical, args.in.height},
                                     {args.horizontal, args.in.width},
                                     args.x,
                                     args.y};
    const dim3 grid = blocks(ceil_div(args.out.width * args.channels / kWidth, kBlockThreads),
                             ceil_div(args.out.height, kColumn), min(args.samples, kMaxBlocksYZ));
    launch(filter<T, kWidth>, grid, stream, problem);
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
