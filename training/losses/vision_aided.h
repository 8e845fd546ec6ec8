// The losses of a second discriminator on frozen features. They are hinge losses, averaged over its logits.
#pragma once

#include "training/losses/loss_term.h"

namespace topgan::training {

inline constexpr double kVisionAidedLearningRate = 0.02;

// It overfits at once, so it sees augmented pictures from the start, whatever ADA does.
ScoringSpec vision_aided_scoring(at::Device device);

// What is added to G's loss for each fake, [n]. `passes` are those with this discriminator.
at::Tensor vision_aided_generator_losses(const Passes& passes, MicroBatch micro_batch,
                                         const Generated& fakes);

class VisionAidedLoss final : public LossTerm {
 public:
  void backward(const LossInputs& inputs) const override;
};

}  // namespace topgan::training
