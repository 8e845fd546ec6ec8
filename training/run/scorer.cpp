#include "training/run/scorer.h"

#include "training/options/recipe_of.h"
#include "training/options/schedule.h"
#include "training/run/metric_choice.h"
#include "training/run/score_files.h"

namespace topgan::training {
namespace {

// Precision or the Inception Score alone would reward a generator that has collapsed.
const metrics::Metric& deciding_metric(const std::vector<metrics::Metric>& chosen) {
  const auto distance = std::ranges::find_if(chosen, [](const metrics::Metric& metric) {
    return metric.score == metrics::Score::kFrechet || metric.score == metrics::Score::kKernel;
  });
  return distance != chosen.end() ? *distance : chosen.front();
}

}  // namespace

Scorer::Scorer(const Plan& plan, OutputFolder* folder, const Flags& flags, const TrainingSet& set,
               const networks::Generator& generator, launch::Communicator& communicator, Console& console)
    : folder_(folder),
      generator_(generator),
      communicator_(communicator),
      console_(console),
      sources_(flags) {
  // The plan was checked on process 0's machine. Others may have neither its files nor a way to get them.
  const MetricChoice choice = confirm_metrics(flags, plan.metrics, [&](const auto& wanted) {
    metrics::Team(communicator, at::kCPU).attempt([&] {
      if (communicator.rank() != 0)
        metrics::check_networks(wanted, sources_, set.image_spec(), [](auto&) {}, {});
    });
  });
  for (const std::string& note : choice.notes) say(note);
  metrics_ = metrics::parse_metrics(choice.names);
  if (!metrics_.empty()) reals_ = reals_of(set, data_options_of(flags));
  if (communicator.rank() != 0) return;
  warn_if_failing([&] { rewind_scores(folder_->get(), kimg_of(plan.context.images_seen)); });
  if (!metrics_.empty()) warn_if_failing([&] { mark_best(folder_->get(), deciding_metric(metrics_), {}); });
}

Scorer::Scores Scorer::score(const LoopContext& context, const std::function<bool()>& gives_way) {
  Scores scores;
  const auto warn = [&](const std::string& line) { say("Warning: " + line); };
  const auto take = [&](const metrics::Result& result) {
    if (!result.fault.empty())
      return warn(concat(result.metric.name, " is left out this time. ", result.fault));
    for (size_t i = 0; i < result.values.size(); ++i) scores[result.metric.keys()[i]] = result.values[i];
    if (communicator_.rank() == 0) record(result, context);
  };
  say(concat("Scoring the network of ", kimg_of(context.images_seen), " kimg."));
  try {
    metrics::Team team(communicator_, generator_.parameters().compute().device,
                       communicator_.rank() == 0 ? console_.progress() : io::Progress(), gives_way);
    metrics::evaluate(team, metrics_, {.generator = &generator_}, reals_, sources_, warn, take);
  } catch (const metrics::Interrupted&) {
    say("Scoring has given way to the stop. calc_metrics can make up for it.");
  }
  return scores;
}

void Scorer::record(const metrics::Result& result, const LoopContext& context) {
  const metrics::Metric& metric = result.metric;
  const std::vector<std::string> keys = metric.keys();
  std::string line;
  for (size_t i = 0; i < keys.size(); ++i)
    line += formatted("%s %-10.5g ", keys[i].c_str(), result.values[i]);
  line += "time " + duration_text(result.seconds);

  const RunFolder folder = folder_->last_seen();
  const std::filesystem::path snapshot = folder.snapshot_path(context.images_seen);
  const double kimg = kimg_of(context.images_seen);
  ScoreContext score_context{.processes = communicator_.size(), .kimg = kimg};
  if (std::error_code unsaved; is_regular_file(snapshot, unsaved))
    score_context.snapshot = snapshot.filename();
  if (score_context.snapshot && metric.name == deciding_metric(metrics_).name) {
    const BestSnapshot candidate{*score_context.snapshot, keys[0], result.values[0], kimg};
    warn_if_failing([&] { line += mark_best(folder, metric, candidate) ? "  best so far" : ""; });
  }
  folder_->append(folder.scores_path(metric.name).filename(), score_line(result, score_context));
  say(line);
}

void Scorer::warn_if_failing(const std::function<void()>& bookkeeping) const {
  try {
    bookkeeping();
  } catch (const std::exception& error) {
    console_.warn(error.what());
  }
}

void Scorer::say(const std::string& line) const {
  if (communicator_.rank() == 0) console_.say(line);
}

}  // namespace topgan::training
