// The hinge loss of Lim and Ye 2017. D learns only from the samples that it scores on the wrong side of ±1.
#pragma once

#include "training/losses/adversarial.h"

namespace topgan::training {

inline constexpr AdversarialLoss kHingeLoss{
    .generator = [](const at::Tensor& logits) { return -logits; },
    .discriminator_on_fakes = [](const at::Tensor& logits) { return (1 + logits).relu(); },
    .discriminator_on_reals = [](const at::Tensor& logits) { return (1 - logits).relu(); }};

}  // namespace topgan::training
