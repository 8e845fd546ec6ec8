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
  parallel_for(RandomFill::kName, args.samples * draws, args.samples * args.values_per_sample,
               [&](Range range) {
                 for (int64_t index = range.begin; index < range.end; ++index)
                   fill_draw(args, index / draws, index % draws);
               });
}

template <class Real>
void adam_update_as(const AdamUpdate& args) {
  constexpr int64_t kLine = 16;
  parallel_for(AdamUpdate::kName, ceil_div(args.size, kLine), args.size, [&](Range lines) {
    auto* parameters = static_cast<Real*>(args.parameters);
    const auto* gradients = static_cast<const Real*>(args.gradients);
    auto* moments = static_cast<Real*>(args.second_moments);
    const AdamRule<Real> rule(args);
    const int64_t end = min(lines.end * kLine, args.size);
    int count = 0;
#pragma omp simd reduction(+ : count)
    for (int64_t i = lines.begin * kLine; i < end; ++i)
      count += rule(parameters[i], gradients[i], moments[i]);
#pragma omp atomic
    *args.non_finite += count;
  });
}

void adam_update(const AdamUpdate& args, Stream /*stream*/) {
  with_real_type(args.type, [&]<class Real>(Real) { adam_update_as<Real>(args); });
}

void augment_parameters(const AugmentParameters& args, Stream /*stream*/) {
  for (int64_t sample = 0; sample < args.samples; ++sample) SampleAugmenter(args, sample).write();
}

}  // namespace

const Backend kBackend = {TOPGAN_BACKEND_NAME, pointwise_split,
                          blur_chunks,         filtered_lrelu_tiles,
                          pointwise,           blur_bias_act,
                          filtered_lrelu,      scale_weights,
                          upfirdn2d,           warp,
                          random_fill,         adam_update,
                          augment_parameters,  convolution};

}  // namespace topgan::ops::TOPGAN_BACKEND
