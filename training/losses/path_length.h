// Path length regularisation (Karras et al. 2020): a step in W should change the image equally much, wherever
// it is taken.
#pragma once

#include "training/losses/loss_term.h"

namespace topgan::training {

// ∂⟨images, y⟩/∂ws for a random image y of unit expected norm per channel.
at::Tensor path_gradients(const RandomSource& random, MicroBatch micro_batch, const Generated& generated,
                          bool differentiable);

class PathLengthPenalty final : public LossTerm {
 public:
  // `mean` is LoopContext::pl_mean, which each step moves.
  PathLengthPenalty(double weight, at::Tensor mean) : weight_(weight), mean_(std::move(mean)) {}

  void backward(const LossInputs& inputs) const override;

 private:
  at::Tensor updated_mean(const at::Tensor& lengths) const;

  double weight_;
  at::Tensor mean_;
};

}  // namespace topgan::training
