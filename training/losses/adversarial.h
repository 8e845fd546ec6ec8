// The main terms of both networks.
#pragma once

#include <optional>

#include "training/losses/adversarial_loss.h"
#include "training/losses/lecam.h"
#include "training/losses/loss_term.h"
#include "training/losses/scheduled.h"
#include "training/losses/topk.h"

namespace topgan::training {

// The passes of a second discriminator, whether this iteration uses them, and the weight of their losses.
struct VisionTerm {
  const Passes& passes;
  std::function<bool()> is_due;
  ScheduledScalar weight;
};

// G's mean loss over the k samples that top-k keeps of the batch. A second discriminator, if there is one,
// adds its losses, and the first one still decides which samples are kept.
class GeneratorLoss final : public LossTerm {
 public:
  GeneratorLoss(const AdversarialLoss& loss, TopkSelection selection, int64_t batch, ScheduledScalar k,
                std::optional<VisionTerm> vision_aided)
      : loss_(loss),
        selection_(selection),
        batch_(batch),
        k_(std::move(k)),
        vision_aided_(std::move(vision_aided)) {}

  void start_iteration() override {
    k_.update();
    if (vision_aided_) vision_aided_->weight.update();
  }
  int variant() const override { return (drops_samples() ? 1 : 0) + (uses_vision() ? 2 : 0); }
  void backward(const LossInputs& inputs) const override;

 private:
  // Each has one value per sample. Those that this loss does not use are undefined.
  struct Scores {
    at::Tensor fake, real, vision_losses;
  };

  bool drops_samples() const { return k_.value() < static_cast<double>(batch_); }
  bool uses_vision() const { return vision_aided_ && vision_aided_->is_due(); }
  Scores score(const LossInputs& inputs, MicroBatch micro_batch, bool live) const;
  void backward_all(const LossInputs& inputs) const;
  void backward_kept(const LossInputs& inputs) const;

  AdversarialLoss loss_;
  TopkSelection selection_;
  int64_t batch_;
  ScheduledScalar k_;
  std::optional<VisionTerm> vision_aided_;
};

// D's adversarial loss, and LeCam's penalty on the same logits.
class DiscriminatorLoss final : public LossTerm {
 public:
  DiscriminatorLoss(const AdversarialLoss& loss, std::optional<LecamPenalty> lecam)
      : loss_(loss), lecam_(std::move(lecam)) {}

  void backward(const LossInputs& inputs) const override;
  void end_iteration(const StatisticsAccumulator& statistics) override {
    if (lecam_) lecam_->update_means(statistics);
  }

 private:
  AdversarialLoss loss_;
  std::optional<LecamPenalty> lecam_;
};

}  // namespace topgan::training
