// The CUDA backend, with the kernels that are one thread per use of a shared formula.
#include "ops/cuda/launch.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

__global__ void __launch_bounds__(kBlockThreads) fill_draws(const RandomFill args) {
  const int64_t draws = ceil_div(args.values_per_sample, kValuesPerDraw);
  const int64_t index = thread_index();
  if (index < args.samples * draws) fill_draw(args, index / draws, index % draws);
}

void random_fill(const RandomFill& args, Stream stream) {
  const int64_t threads = args.samples * ceil_div(args.values_per_sample, kValuesPerDraw);
  launch(fill_draws, blocks(ceil_div(threads, kBlockThreads)), stream, args);
}

template <class Real, int kWidth>
__global__ void __launch_bounds__(kBlockThreads) update_packs(const AdamUpdate args) {
  const int64_t at = thread_index() * kWidth;
  if (at >= args.size) return;
  const AdamRule<Real> rule(args);
  auto parameters = Pack<Real, kWidth>::load(args.parameters, at);
  const auto gradients = Pack<Real, kWidth>::load(args.gradients, at);
  auto moments = Pack<Real, kWidth>::load(args.second_moments, at);
  for (Real& parameter : parameters.elements) compute_now(parameter);  // Or it is loaded after the division.
  unsigned long long non_finite = 0;
  for (int i = 0; i < kWidth; ++i)
    non_finite += rule(parameters.elements[i], gradients.elements[i], moments.elements[i]);
  parameters.store(args.parameters, at);
  moments.store(args.second_moments, at);
  if (non_finite > 0) atomicAdd(reinterpret_cast<unsigned long long*>(args.non_finite), non_finite);
}

void adam_update(const AdamUpdate& args, Stream stream) {
  const auto is_aligned = [](const void* buffer) { return reinterpret_cast<uintptr_t>(buffer) % 16 == 0; };
  const bool wide = cuda_geometry::pack_width(args.type, args.size) > 1 && is_aligned(args.parameters) &&
                    is_aligned(args.gradients) && is_aligned(args.second_moments);
  const auto narrow = args.type == Type::kFloat64 ? update_packs<double, 1> : update_packs<float, 1>;
  launch(wide ? update_packs<float, 4> : narrow, blocks(ceil_div(args.size / (wide ? 4 : 1), kBlockThreads)),
         stream, args);
}

__global__ void __launch_bounds__(kBlockThreads)
    write_parameters(const __grid_constant__ AugmentParameters args) {
  if (thread_index() < args.samples) SampleAugmenter(args, thread_index()).write();
}

void augment_parameters(const AugmentParameters& args, Stream stream) {
  launch(write_parameters, blocks(ceil_div(args.samples, kBlockThreads)), stream, args);
}

}  // namespace

const Backend kBackend = {"cuda",
                          cuda_geometry::pointwise_split,
                          cuda_geometry::fir_chunks,
                          filtered_lrelu_tiles,
                          pointwise,
                          blur_bias_act,
                          filtered_lrelu,
                          scale_weights,
                          upfirdn2d,
                          warp,
                          random_fill,
                          adam_update,
                          augment_parameters};

}  // namespace topgan::ops::TOPGAN_BACKEND
