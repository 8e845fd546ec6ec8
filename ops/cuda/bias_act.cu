// A block takes one chunk of pixels and up to 8 packs of channels. A thread stays with one pack, so its terms
// and its sums stay in registers while it walks down the pixels.
#include "ops/cuda/launch.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int64_t kMaxPacksPerBlock = 8;  // 128 bytes: one cache line.

template <int kWidth>
struct ThreadPosition {
  int packs, rows;  // The block's shape. Threads beyond packs × rows are idle.
  int row;
  int64_t first_channel, channel;  // The block's, and this thread's.
  bool active;

  __device__ explicit ThreadPosition(int64_t channels)
      : packs(static_cast<int>(min(channels / kWidth, kMaxPacksPerBlock))),
        rows(kBlockThreads / packs),
        row(static_cast<int>(threadIdx.x) / packs),
        first_channel(int64_t{blockIdx.y} * packs * kWidth),
        channel(first_channel + int64_t{threadIdx.x} % packs * kWidth),
        active(row < rows && channel < channels) {}
};

template <class Real, int kWidth>
struct Terms {
  Real scale[kWidth], bias[kWidth], output_scales[kMaxScaledOutputs][kWidth];

  __device__ Terms(const BiasActChunk<Real>& chunk, int64_t channel) {
    for (int i = 0; i < kWidth; ++i) {
      scale[i] = chunk.scale != nullptr ? chunk.scale[channel + i] : 1;
      bias[i] = chunk.bias != nullptr ? chunk.bias[channel + i] : 0;
      for (int output = 0; output < kMaxScaledOutputs; ++output) {
        const Real* given = chunk.output_scales[output];
        output_scales[output][i] = given != nullptr ? given[channel + i] : 1;
      }
    }
  }
};

// Adds up the threads' values over the block's rows, always in the same order. All threads must call it.
template <class Real, int kWidth>
__device__ void write_sum(const Real (&values)[kWidth], const ThreadPosition<kWidth>& thread,
                          int64_t channels, Real* sums) {
  __shared__ Real partial[kBlockThreads * kWidth];
  for (int i = 0; i < kWidth; ++i) partial[threadIdx.x * kWidth + i] = values[i];
  __syncthreads();
  const int column = static_cast<int>(threadIdx.x);
  const int columns = thread.packs * kWidth;
  if (column < columns && thread.first_channel + column < channels) {
    Real sum = 0;
    for (int row = 0; row < thread.rows; ++row) sum += partial[row * columns + column];
    sums[thread.first_channel + column] = sum;
  }
  __syncthreads();
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads) forward(const BiasActForward args) {
  using Real = RealOf<T>;
  const BiasActProblem& problem = args.problem;
  const ThreadPosition<kWidth> thread(problem.channels);
  if (!thread.active) return;
  const BiasActChunk<Real> chunk(problem, blockIdx.x);
  const Terms<Real, kWidth> terms(chunk, thread.channel);
  for (int64_t pixel = chunk.begin + thread.row; pixel < chunk.end; pixel += thread.rows) {
    const int64_t at = chunk.origin + pixel * problem.channels + thread.channel;
    const auto x = Pack<T, kWidth>::load(problem.x, at);
    const Real noise = chunk.noise_at(pixel) * chunk.noise_strength;
    Pack<T, kWidth> y[kMaxScaledOutputs];
    for (int i = 0; i < kWidth; ++i) {
      const Real value = chunk.activation(x.get(i) * terms.scale[i] + noise + terms.bias[i]).value;
      for (int output = 0; output < kMaxScaledOutputs; ++output) {
        y[output].set(i, value * terms.output_scales[output][i]);
      }
    }
    for (int output = 0; output < kMaxScaledOutputs; ++output) {
      if (output < problem.outputs) y[output].store(args.y[output], at);
    }
  }
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads) backward(const BiasActBackward args) {
  using Real = RealOf<T>;
  const BiasActProblem& problem = args.problem;
  const ThreadPosition<kWidth> thread(problem.channels);
  Real sums[kBiasActSums][kWidth] = {};
  if (thread.active) {
    const BiasActChunk<Real> chunk(problem, blockIdx.x);
    const Terms<Real, kWidth> terms(chunk, thread.channel);
    for (int64_t pixel = chunk.begin + thread.row; pixel < chunk.end; pixel += thread.rows) {
      const int64_t at = chunk.origin + pixel * problem.channels + thread.channel;
      const auto x = Pack<T, kWidth>::load(problem.x, at);
      const Real noise = chunk.noise_at(pixel);
      Pack<T, kWidth> dy[kMaxScaledOutputs] = {};
      for (int output = 0; output < kMaxScaledOutputs; ++output) {
        if (output < problem.outputs) dy[output] = Pack<T, kWidth>::load(args.dy[output], at);
      }
      Pack<T, kWidth> dx;
      for (int i = 0; i < kWidth; ++i) {
        const Activated<Real> y =
            chunk.activation(x.get(i) * terms.scale[i] + noise * chunk.noise_strength + terms.bias[i]);
        Real gradient = 0;
        for (int output = 0; output < kMaxScaledOutputs; ++output) {
          gradient += dy[output].get(i) * terms.output_scales[output][i];
          sums[kOutputScaleSum + output][i] += dy[output].get(i) * y.value;
        }
        gradient *= y.slope;
        dx.set(i, gradient * terms.scale[i]);
        sums[kBiasSum][i] += gradient;
        sums[kScaleSum][i] += gradient * x.get(i);
        sums[kNoiseStrengthSum][i] += gradient * noise;
      }
      if (args.dx != nullptr) dx.store(args.dx, at);
    }
  }
  if (args.sums == nullptr) return;
  Real* target = static_cast<Real*>(args.sums) + int64_t{blockIdx.x} * kBiasActSums * problem.channels;
#pragma unroll
  for (int sum = 0; sum < kBiasActSums; ++sum) {
    write_sum(sums[sum], thread, problem.channels, target + sum * problem.channels);
  }
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kBlockThreads) backward_from_output(const BiasActBackward args) {
  using Real = RealOf<T>;
  const BiasActProblem& problem = args.problem;
  const ThreadPosition<kWidth> thread(problem.channels);
  const BiasActChunk<Real> chunk(problem, blockIdx.x);
  Real sums[kWidth] = {};
  for (int64_t pixel = chunk.begin + thread.row; thread.active && pixel < chunk.end; pixel += thread.rows) {
    const int64_t at = chunk.origin + pixel * problem.channels + thread.channel;
    const auto y = Pack<T, kWidth>::load(problem.x, at);
    const auto dy = Pack<T, kWidth>::load(args.dy[0], at);
    Pack<T, kWidth> dx;
    for (int i = 0; i < kWidth; ++i) {
      const Real gradient = dy.get(i) * chunk.activation.slope_at_output(y.get(i));
      dx.set(i, gradient);
      sums[i] += gradient;
    }
    if (args.dx != nullptr) dx.store(args.dx, at);
  }
  if (args.sums == nullptr) return;
  write_sum(sums, thread, problem.channels,
            static_cast<Real*>(args.sums) + int64_t{blockIdx.x} * problem.channels);
}

dim3 grid_for(const BiasActProblem& problem, int width) {
  return blocks(problem.samples * problem.chunks, ceil_div(problem.channels / width, kMaxPacksPerBlock));
}

}  // namespace

// Enough blocks to fill a large card, but each long enough that its sums are small beside its data.
int64_t bias_act_chunks(int64_t samples, int64_t pixels, int64_t /*channels*/) {
  return clamp<int64_t>(pixels / 256, 1, ceil_div(1024, max<int64_t>(samples, 1)));
}

void bias_act_forward(const BiasActForward& args, Stream stream) {
  const BiasActProblem& problem = args.problem;
  with_packs(problem.type, problem.channels, {problem.x, args.y[0], args.y[1]},
             [&](auto element, auto width) {
               constexpr int kWidth = decltype(width)::value;
               launch(forward<decltype(element), kWidth>, grid_for(problem, kWidth), stream, args);
             });
}

void bias_act_backward(const BiasActBackward& args, Stream stream) {
  const BiasActProblem& problem = args.problem;
  const std::initializer_list<const void*> images = {problem.x, args.dy[0], args.dy[1], args.dx};
  with_packs(problem.type, problem.channels, images, [&](auto element, auto width) {
    using T = decltype(element);
    constexpr int kWidth = decltype(width)::value;
    launch(args.from_output ? backward_from_output<T, kWidth> : backward<T, kWidth>,
           grid_for(problem, kWidth), stream, args);
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
