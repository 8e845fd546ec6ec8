// The losses that set the networks against each other.
#pragma once

#include <memory>

#include "training/losses/loss_term.h"
#include "training/losses/topk.h"

namespace topgan::training {

// Each takes D's logits [n] to losses [n].
struct AdversarialLoss {
  at::Tensor (*generator)(const at::Tensor& logits);
  at::Tensor (*discriminator_on_fakes)(const at::Tensor& logits);
  at::Tensor (*discriminator_on_reals)(const at::Tensor& logits);
};

// The non-saturating loss of Goodfellow et al. 2014.
inline constexpr AdversarialLoss kLogisticLoss{
    .generator = [](const at::Tensor& logits) { return at::softplus(-logits); },
    .discriminator_on_fakes = [](const at::Tensor& logits) { return at::softplus(logits); },
    .discriminator_on_reals = [](const at::Tensor& logits) { return at::softplus(-logits); }};

// G's mean loss over the k samples that top-k keeps of the batch. `k` is read at the start of each iteration.
class GeneratorLoss final : public LossTerm {
 public:
  GeneratorLoss(const AdversarialLoss& loss, TopkSelection selection, int64_t batch, const int64_t& k,
                at::Device device);

  // Adds losses [n] from a second discriminator. The first one still decides which samples are kept.
  using SampleLosses = std::function<at::Tensor(MicroBatch micro_batch, const Generated& fakes)>;
  void add_vision_losses(SampleLosses losses) { vision_losses_ = std::move(losses); }

  void start_iteration() override { k_on_device_.fill_(k_); }
  int variant() const override { return drops_samples() ? 1 : 0; }
  void backward(const LossInputs& inputs) const override;

 private:
  bool drops_samples() const { return k_ < batch_; }
  // Undefined without a second discriminator.
  at::Tensor score_vision(const LossInputs& inputs, MicroBatch micro_batch, const Generated& fakes) const;
  void backward_all(const LossInputs& inputs) const;
  void backward_kept(const LossInputs& inputs) const;

  AdversarialLoss loss_;
  TopkSelection selection_;
  int64_t batch_;
  const int64_t& k_;
  at::Tensor k_on_device_;
  SampleLosses vision_losses_;
};

// A loss that needs only D's logits, and so shares its passes with the others of its kind.
class LogitTerm {
 public:
  virtual ~LogitTerm() = default;

  // Logits [n] to weighted losses [n].
  virtual at::Tensor losses(Origin origin, const at::Tensor& logits) const = 0;

  // Under which a fake's and a real's loss are recorded together.
  virtual Statistic statistic() const = 0;

  virtual void end_iteration(const StatisticsAccumulator& /*statistics*/) {}
};

// D's adversarial loss and the terms that are added to it, each a mean over fakes plus a mean over reals.
class DiscriminatorLoss final : public LossTerm {
 public:
  explicit DiscriminatorLoss(const AdversarialLoss& loss);

  void add(std::unique_ptr<LogitTerm> term) { terms_.push_back(std::move(term)); }

  void backward(const LossInputs& inputs) const override;
  void end_iteration(const StatisticsAccumulator& statistics) override;

 private:
  std::vector<std::unique_ptr<LogitTerm>> terms_;
};

}  // namespace topgan::training
