#include "ops/backend/backend.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <class S, class Real>
TOPGAN_INLINE typename S::Value scaled(typename S::Value value, const Real* scale, int64_t channel) {
  return scale != nullptr ? value * S::load(scale + channel) : value;
}

template <class S, class Real>
TOPGAN_INLINE typename S::Value preactivation(typename S::Value x, const BiasActChunk<Real>& chunk,
                                              Real noise, int64_t channel) {
  const auto shifted = scaled<S>(x, chunk.scale, channel) + noise * chunk.noise_strength;
  return chunk.bias != nullptr ? shifted + S::load(chunk.bias + channel) : shifted;
}

template <class T>
void forward_chunk(const BiasActForward args, int64_t index) {
  using Real = RealOf<T>;
  const BiasActProblem& problem = args.problem;
  const BiasActChunk<Real> chunk(problem, index);
  for (int64_t pixel = chunk.begin; pixel < chunk.end; ++pixel) {
    const int64_t at = chunk.origin + pixel * problem.channels;
    const Real noise = chunk.noise_at(pixel);
    for_lanes<Real>(problem.channels, [&]<class S>(S, int64_t channel) TOPGAN_INLINE_LAMBDA {
      const auto x = S::load(static_cast<const T*>(problem.x) + at + channel);
      const auto y = chunk.activation(preactivation<S>(x, chunk, noise, channel)).value;
      for (int i = 0; i < kMaxScaledOutputs; ++i) {
        if (i >= problem.outputs) break;
        S::store(static_cast<T*>(args.y[i]) + at + channel, scaled<S>(y, chunk.output_scales[i], channel));
      }
    });
  }
}

template <class Real>
Real* cleared_sums(void* sums, int64_t index, int64_t count) {
  if (sums == nullptr) return nullptr;
  return static_cast<Real*>(std::memset(static_cast<Real*>(sums) + index * count, 0, count * sizeof(Real)));
}

template <class T>
void backward_chunk(const BiasActBackward args, int64_t index) {
  using Real = RealOf<T>;
  const BiasActProblem& problem = args.problem;
  const int64_t channels = problem.channels;
  const BiasActChunk<Real> chunk(problem, index);
  Real* sums = cleared_sums<Real>(args.sums, index, kBiasActSums * channels);
  for (int64_t pixel = chunk.begin; pixel < chunk.end; ++pixel) {
    const int64_t at = chunk.origin + pixel * channels;
    const Real noise = chunk.noise_at(pixel);
    for_lanes<Real>(channels, [&]<class S>(S, int64_t channel) TOPGAN_INLINE_LAMBDA {
      const auto x = S::load(static_cast<const T*>(problem.x) + at + channel);
      const auto [y, slope] = chunk.activation(preactivation<S>(x, chunk, noise, channel));
      typename S::Value gradient{};
      for (int i = 0; i < kMaxScaledOutputs; ++i) {
        if (i >= problem.outputs) break;
        const auto dy = S::load(static_cast<const T*>(args.dy[i]) + at + channel);
        gradient += scaled<S>(dy, chunk.output_scales[i], channel);
        if (sums != nullptr) S::add_to(sums + (kOutputScaleSum + i) * channels + channel, dy * y);
      }
      gradient *= slope;
      if (args.dx != nullptr) {
        S::store(static_cast<T*>(args.dx) + at + channel, scaled<S>(gradient, chunk.scale, channel));
      }
      if (sums == nullptr) return;
      S::add_to(sums + kBiasSum * channels + channel, gradient);
      S::add_to(sums + kScaleSum * channels + channel, gradient * x);
      S::add_to(sums + kNoiseStrengthSum * channels + channel, gradient * noise);
    });
  }
}

template <class T>
void backward_chunk_from_output(const BiasActBackward args, int64_t index) {
  using Real = RealOf<T>;
  const BiasActProblem& problem = args.problem;
  const BiasActChunk<Real> chunk(problem, index);
  Real* sums = cleared_sums<Real>(args.sums, index, problem.channels);
  for (int64_t pixel = chunk.begin; pixel < chunk.end; ++pixel) {
    const int64_t at = chunk.origin + pixel * problem.channels;
    for_lanes<Real>(problem.channels, [&]<class S>(S, int64_t channel) TOPGAN_INLINE_LAMBDA {
      const auto gradient =
          S::load(static_cast<const T*>(args.dy[0]) + at + channel) *
          chunk.activation.slope_at_output(S::load(static_cast<const T*>(problem.x) + at + channel));
      if (args.dx != nullptr) S::store(static_cast<T*>(args.dx) + at + channel, gradient);
      if (sums != nullptr) S::add_to(sums + channel, gradient);
    });
  }
}

template <class Args>
void for_chunks(const Args& args, void (*process)(Args, int64_t)) {
  const BiasActProblem& problem = args.problem;
#pragma omp parallel for if (problem.samples * problem.pixels * problem.channels >= kParallelElements)
  for (int64_t index = 0; index < problem.samples * problem.chunks; ++index) process(args, index);
}

}  // namespace

// It ignores the number of threads, so the order of the sums does too.
int64_t bias_act_chunks(int64_t /*samples*/, int64_t pixels, int64_t channels) {
  return clamp<int64_t>(pixels * channels / 65536, 1, min<int64_t>(pixels, 64));
}

void bias_act_forward(const BiasActForward& args, Stream /*stream*/) {
  with_type<Float16, Bfloat16>(args.problem.type, [&]<class T>(T) { for_chunks(args, forward_chunk<T>); });
}

void bias_act_backward(const BiasActBackward& args, Stream /*stream*/) {
  with_type<Float16, Bfloat16>(args.problem.type, [&]<class T>(T) {
    for_chunks(args, args.from_output ? backward_chunk_from_output<T> : backward_chunk<T>);
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
