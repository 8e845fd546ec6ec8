// How much of a GPU's memory a run needs, worked out from its layers' shapes.
#pragma once

#include <c10/core/ScalarType.h>

#include "ops/implementation.h"
#include "training/hyperparameters.h"

namespace topgan::job {

struct GpuComputation {
  c10::ScalarType half;  // Of the largest blocks.
  ops::Implementation implementation;
};

// Of all tensors alive at once, in micro-batches of that many images. A test holds it above the count.
double peak_tensor_bytes(const training::Hyperparameters& hparams, const GpuComputation& computation,
                         int64_t images);

// The most images at once for which there is room on a card of that total memory. It may be 0.
int64_t images_that_fit(const training::Hyperparameters& hparams, const GpuComputation& computation,
                        double card_bytes);

}  // namespace topgan::job
