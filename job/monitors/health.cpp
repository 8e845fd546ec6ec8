#include "job/monitors/health.h"

#include <cmath>

#include "base/printable.h"
#include "training/divergence.h"

namespace topgan::job {
namespace {

// Half precision overflows now and then in a healthy run, but not in a third of this many updates.
constexpr double kNonFiniteShare = 1.0 / 3;
constexpr int64_t kNonFiniteUpdates = 16;

constexpr int64_t kTicksBeforeWarning = 3;
// A collapsed generator's samples still differ in tint and contrast, by up to 0.2. Healthy runs stay above
// 0.4.
constexpr double kCollapsedDiversity = 0.25;

// True once per episode, when the condition has held for long enough.
bool has_just_lasted(bool holds, int64_t& ticks) {
  ticks = holds ? ticks + 1 : 0;
  return ticks == kTicksBeforeWarning;
}

class HealthMonitor final : public training::Monitor {
 public:
  HealthMonitor(const training::Trainer& trainer, HealthWatch watch, Console& console)
      : trainer_(trainer), watch_(std::move(watch)), console_(console) {}

  void on_tick(const training::LoopContext& context, const training::TickReport& report) override {
    training::check_not_diverged(trainer_.state_dict().tensors, context);
    console_.say(watch_.review(report));
  }

 private:
  const training::Trainer& trainer_;
  HealthWatch watch_;
  Console& console_;
};

}  // namespace

Messages HealthWatch::review(const training::TickReport& report) {
  if (!std::isfinite(report.mean("Progress/diversity")))
    throw training::Diverged("the generator's pictures are non-finite");
  review_gradients(report.values.at("Gradients/non_finite"));

  Messages warnings;
  // The controller steps down and up again even while it presses against its limit.
  if (ada_ && has_just_lasted(report.mean("Progress/augment") >= 0.99 * ada_->p_max, ticks_at_p_max_)) {
    warnings.push_back(
        warning("ADA's strength stays at its limit, --p-max={}: the discriminator still overfits. More "
                "data, --mirror, a higher --gamma or fine-tuning a trained model may help.",
                ada_->p_max));
  }
  if (const auto collapse = review_diversity(report)) warnings.push_back(*collapse);
  return warnings;
}

std::optional<Message> HealthWatch::review_diversity(const training::TickReport& report) {
  std::vector<std::string> collapsed;
  for (const auto& [name, diversity] : report.values) {
    if (!name.starts_with(kClassDiversityPrefix)) continue;
    const int64_t index = std::stoll(name.substr(kClassDiversityPrefix.size()));
    if (!has_just_lasted(diversity.mean < kCollapsedDiversity, class_ticks_collapsed_[index])) continue;
    collapsed.push_back(fmt::format(
        "{} ({:.0f}%)", class_names_.empty() ? std::to_string(index) : printable(class_names_.at(index)),
        100 * diversity.mean));
  }
  if (!collapsed.empty()) {
    return warning(
        "The pictures of these classes have little of the real ones' diversity: {}. If they stay alike, the "
        "classes have collapsed. Train without --cond first and fine-tune that model with it, add pictures "
        "to those "
        "classes, or go back to an earlier snapshot with a higher --gamma.",
        join(collapsed, ", "));
  }
  const double diversity = report.mean("Progress/diversity");
  if (!class_ticks_collapsed_.empty() || !has_just_lasted(diversity < kCollapsedDiversity, ticks_collapsed_))
    return std::nullopt;
  return warning(
      "The generator's pictures have only {:.0f}% of the real ones' diversity. If they stay alike, it has "
      "collapsed. Go back to an earlier snapshot with a higher --gamma, or fine-tune a trained model.",
      100 * diversity);
}

void HealthWatch::review_gradients(const training::Moments& non_finite) {
  // By Cauchy–Schwarz, at least this share of the tick's updates had a count above 0.
  const double square = non_finite.mean * non_finite.mean;
  const double share = square > 0 ? square / (square + (non_finite.deviation * non_finite.deviation)) : 0;
  non_finite_updates_ = share >= kNonFiniteShare ? non_finite_updates_ + non_finite.count : 0;
  if (non_finite_updates_ >= kNonFiniteUpdates) {
    throw training::Diverged(
        fmt::format("gradients were non-finite repeatedly in the last {} updates", non_finite_updates_));
  }
}

std::unique_ptr<training::Monitor> make_health_monitor(const training::Trainer& trainer, HealthWatch watch,
                                                       Console& console) {
  return std::make_unique<HealthMonitor>(trainer, std::move(watch), console);
}

}  // namespace topgan::job
