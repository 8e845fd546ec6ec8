#include "training/losses/r1.h"

#include <torch/csrc/autograd/autograd.h>

namespace topgan::training {

void R1Penalty::backward(const LossInputs& inputs) const {
  for (const MicroBatch micro_batch : inputs.micro_batches) {
    const data::RealBatch reals = inputs.reals(micro_batch);
    reals.images.requires_grad_();
    const at::Tensor logits = inputs.score_reals(micro_batch, reals);
    const at::Tensor gradients = torch::autograd::grad({logits.sum()}, {reals.images}, {}, true, true)[0];
    const at::Tensor penalties = gradients.square().sum({1, 2, 3});
    const at::Tensor losses = penalties * (gamma_ / 2);
    inputs.statistics.record(Statistic::kR1Penalty, penalties);
    inputs.statistics.record(Statistic::kDiscriminatorRegulariser, losses);
    inputs.backward(losses.sum() * inputs.interval / inputs.batch, inputs.is_last(micro_batch));
  }
}

}  // namespace topgan::training
