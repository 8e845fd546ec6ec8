// R1 (Mescheder et al. 2018): γ/2 · ‖∂D(x)/∂x‖² on real images x.
#pragma once

#include "training/losses/loss_term.h"

namespace topgan::training {

class R1Penalty final : public LossTerm {
 public:
  explicit R1Penalty(double gamma) : gamma_(gamma) {}

  void backward(const LossInputs& inputs) const override;

 private:
  double gamma_;
};

}  // namespace topgan::training
