// LeCam regularisation (Tseng et al. 2021): D is penalised for scoring a real image above its running mean
// for fakes, and a fake below its running mean for reals. That bounds how sure it can become of a small set.
#pragma once

#include "training/draws.h"
#include "training/tally.h"

namespace topgan::training {

// `sums` is LoopContext::lecam_sums in both.

// Adds an iteration's scores, which must be global by now. An iteration with a non-finite score is left out.
void update_lecam_sums(const at::Tensor& sums, const Tally& tally);

// One penalty per logit, before the weight.
at::Tensor lecam_penalties(Origin origin, const at::Tensor& logits, const at::Tensor& sums);

}  // namespace topgan::training
