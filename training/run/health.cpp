#include "training/run/health.h"

#include <ATen/ATen.h>

#include <cmath>

#include "training/phase.h"

namespace topgan::training {
namespace {

constexpr double kLargestWeight = 1e6;  // The mapping's, which are the largest, start near 100.

// Half precision overflows now and then in a healthy run, but not in a third of this many updates.
constexpr double kSpoiltShare = 1.0 / 3;
constexpr int64_t kSpoiltUpdates = 16;
constexpr int64_t kSpoiltStreak = 8;

constexpr int64_t kTicksBeforeWarning = 3;
constexpr double kCollapsedDiversity = 0.1;

// True once per episode, when the condition has held for long enough.
bool has_just_lasted(bool holds, int64_t& ticks) {
  ticks = holds ? ticks + 1 : 0;
  return ticks == kTicksBeforeWarning;
}

}  // namespace

Diverged::Diverged(const std::string& sign)
    : UserError("Training has diverged: ", sign, ". Nothing more was saved, so the earlier snapshots stand. ",
                "Start again, or --resume one of them, with a lower --lrate or a higher --gamma; in half ",
                "precision, also try --precision=bf16 or --fp32.") {}

void check_state(const networks::NamedTensors& state) {
  std::vector<at::Tensor> peaks;
  for (const auto& [name, tensor] : state) peaks.push_back(tensor.detach().abs().amax().to(at::kDouble));
  const at::Tensor on_host = at::stack(peaks).cpu();
  const double* next = on_host.const_data_ptr<double>();
  for (const auto& [name, tensor] : state) {
    const double peak = *next++;
    const bool is_moment = name.find("_adam.") != std::string::npos;
    if (!std::isfinite(peak)) throw Diverged(name + " holds non-finite values");
    if (peak > kLargestWeight && !is_moment)
      throw Diverged(concat(name, " has reached ", peak, ", on its way to non-finite"));
  }
}

void check_gradients(const LoopContext& context) {
  const at::Tensor streaks = context.spoilt_streaks.cpu();
  for (const Phase phase : kPhases) {
    const auto streak = streaks[static_cast<int64_t>(phase)].item<int64_t>();
    if (streak < kSpoiltStreak) continue;
    throw Diverged(concat("gradients were non-finite time and again, in the last ", streak, " updates of ",
                          name_of(phase)));
  }
}

std::vector<std::string> HealthWatch::review(const TickReport& report) {
  const double diversity = report.mean("Progress/diversity");
  if (!std::isfinite(diversity)) throw Diverged("the generator's pictures are non-finite");
  review_gradients(report.values.at("Gradients/non_finite"));

  std::vector<std::string> warnings;
  // The controller steps down and up again even while it presses against its limit.
  if (ada_ && has_just_lasted(report.mean("Progress/augment") >= 0.99 * ada_->p_max, ticks_at_p_max_)) {
    warnings.push_back(concat("ADA's strength stays at its limit, --p-max=", ada_->p_max,
                              ": the discriminator still overfits. More data, --mirror, a higher --gamma or ",
                              "fine-tuning a trained model may help."));
  }
  if (has_just_lasted(diversity < kCollapsedDiversity, ticks_collapsed_)) {
    warnings.push_back(
        formatted("The generator's pictures have only %.0f%% of the real ones' diversity. If they "
                  "stay alike, it has collapsed: go back to an earlier snapshot with a higher --gamma.",
                  100 * diversity));
  }
  return warnings;
}

void HealthWatch::review_gradients(const Moments& non_finite) {
  // By Cauchy–Schwarz, at least this share of the tick's updates had a count above 0.
  const double square = non_finite.mean * non_finite.mean;
  const double share = square > 0 ? square / (square + (non_finite.deviation * non_finite.deviation)) : 0;
  spoilt_updates_ = share >= kSpoiltShare ? spoilt_updates_ + non_finite.count : 0;
  if (spoilt_updates_ >= kSpoiltUpdates) {
    throw Diverged(
        concat("gradients were non-finite time and again in the last ", spoilt_updates_, " updates"));
  }
}

}  // namespace topgan::training
