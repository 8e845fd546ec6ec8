// The backend of one instruction set, with the kernels that are one loop over a shared formula.
//
// The sources of this folder are compiled once per instruction set, each time into the namespace
// TOPGAN_BACKEND. They must not leave an out-of-line copy of any function from a shared header, such as
// std::vector's: the linker might pick that copy for a processor that can't run it.
#include "ops/backend/backend.h"

#include "ops/cpu/parallel.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

void random_fill(const RandomFill& args, Stream /*stream*/) {
  const int64_t draws = ceil_div(args.values_per_sample, kValuesPerDraw);
#pragma omp parallel for collapse(2) if (args.samples * draws >= 256)
  for (int64_t sample = 0; sample < args.samples; ++sample) {
    for (int64_t draw = 0; draw < draws; ++draw) fill_draw(args, sample, draw);
  }
}

template <class Real>
void adam_update_as(const AdamUpdate& args) {
  constexpr int64_t kChunk = 4096;
  auto* parameters = static_cast<Real*>(args.parameters);
  auto* gradients = static_cast<Real*>(args.gradients);
  auto* moments = static_cast<Real*>(args.second_moments);
  int64_t non_finite = 0;
#pragma omp parallel for reduction(+ : non_finite) if (args.size >= kParallelElements)
  for (int64_t begin = 0; begin < args.size; begin += kChunk) {
    const AdamRule<Real> rule(args);
    const int64_t end = min(begin + kChunk, args.size);
    int count = 0;
#pragma omp simd reduction(+ : count)
    for (int64_t i = begin; i < end; ++i) count += rule(parameters[i], gradients[i], moments[i]);
    non_finite += count;
  }
  *args.non_finite += non_finite;
}

void adam_update(const AdamUpdate& args, Stream /*stream*/) {
  with_real_type(args.type, [&]<class Real>(Real) { adam_update_as<Real>(args); });
}

void augment_parameters(const AugmentParameters& args, Stream /*stream*/) {
  for (int64_t sample = 0; sample < args.samples; ++sample) SampleAugmenter(args, sample).write();
}

}  // namespace

const Backend kBackend = {
    TOPGAN_BACKEND_NAME, bias_act_chunks, bias_act_forward,   bias_act_backward, upfirdn2d, warp,
    random_fill,         adam_update,     augment_parameters, convolution};

}  // namespace topgan::ops::TOPGAN_BACKEND
