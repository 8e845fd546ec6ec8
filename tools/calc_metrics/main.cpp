#include <iostream>

#include "base/progress_bar.h"
#include "data/data_flags.h"
#include "inference/sampler.h"
#include "io/files.h"
#include "job/console/log_file.h"
#include "job/options/metric_choice.h"
#include "launch/job.h"
#include "launch/placement_flags.h"
#include "launch/signals.h"
#include "networks/precision.h"
#include "ops/device.h"
#include "tools/calc_metrics/scored_inputs.h"
#include "tools/cli/command.h"
#include "tools/cli/open_model.h"

namespace topgan::tools {
namespace {

const Command& calc_metrics_command() {
  static const Command command{
      .name = "calc_metrics",
      .summary = "Scores a model, or a folder of pictures, against real pictures.",
      .example = "--network=network-snapshot-000200.000.safetensors --metrics=fd_pixels,fd_dinov2_2k",
      .flags = {
          model_flag("network"),
          {"images", Flag::Path{"DIR"}, "A folder or zip of pictures to score, in place of a model"},
          {"data", Flag::Path{"PATH"}, "The real pictures (default: those that the model was trained on)"},
          {"metrics", Flag::Text{"NAMES"},
           "Such as fid5k,kd_dinov2_2k (default: fid50k_full on a GPU, fd_pixels on a CPU)"},
          {"mirror", Flag::Switch{}, "Count left-right mirror images as real (default: as in training)"},
          {"mirrory", Flag::Switch{}, "Count upside-down mirror images as real (default: as in training)"},
          {"resolution", Flag::Size{}, "Fit both sets to this, with --images"},
          data::channels_flag(),
          data::labels_flag(),
          data::label_column_flag(),
          data::labels_encoding_flag(),
          data::zip_encoding_flag(),
          {"skip-bad", Flag::Switch{}, "Go on without the pictures that can't be used"},
          metrics::detector_flag(),
          metrics::dinov2_flag(),
          {"cache-dir", Flag::Path{"DIR"},
           "Where downloads and features are kept (default: ~/.cache/topgan)"},
          launch::gpus_flag(),
          launch::device_flag(),
          launch::backend_flag(),
          launch::threads_flag(),
          {"verbose", Flag::Switch{}, "Show progress and notes; --verbose=0 leaves only warnings", "true"},
      }};
  return command;
}

// Results go to standard output, and all else to standard error.
class Printer {
 public:
  explicit Printer(bool is_verbose) : is_verbose_(is_verbose) {}

  void print(std::ostream& stream, const std::string& line) {
    bar_.clear();
    stream << line + "\n" << std::flush;
  }

  void tell(const Message& message) {
    if (is_verbose_ || message.severity != Severity::kNote) print(std::cerr, message.shown());
  }

  io::Progress progress() {
    if (!is_verbose_) return {};
    return [this](auto task, auto done, auto total) {
      if (const auto line = bar_.update(task, done, total)) tell({.text = *line});
    };
  }

 private:
  bool is_verbose_;
  ProgressBar bar_;
};

bool needs_reals(const std::vector<metrics::Metric>& chosen) {
  return std::ranges::any_of(chosen, [](const metrics::Metric& metric) { return metric.most_reals > 0; });
}

void check_pictures(const std::vector<metrics::Metric>& chosen, const ScoredInputs& inputs,
                    Printer& printer) {
  const int64_t count = inputs.pictures.size;
  metrics::check_counts(chosen, inputs.reals.plain.size, count);
  for (const metrics::Metric& metric : chosen) {
    if (count < metric.generated) {
      printer.tell(
          warning("{} is defined on {} pictures, and --images has {}. Compare its score only with others of "
                  "that many.",
                  metric.name, metric.generated, count));
    } else if (count > metric.generated) {
      printer.tell(note("{} takes {} of the {} pictures.", metric.name, metric.generated, count));
    }
  }
}

// Checks all that can be checked, and returns the workers' arguments, each ended by a zero.
std::string prepare(Flags flags, const launch::Placement& placement) {
  const bool on_gpu = placement.gpus > 0;
  const auto wanted =
      metrics::parse_metrics(flags.find<std::string>("metrics").value_or(metrics::default_metric(on_gpu)));
  if (wanted.empty()) throw UserError("--metrics names no metric. Leave it out for the default.");
  const auto path = std::ranges::find(wanted, metrics::Score::kPathLength, &metrics::Metric::score);
  if (path != wanted.end() && flags.is_given("images")) {
    throw UserError("{} measures a generator, not its pictures. Give --network.", path->name);
  }

  Printer printer(flags.get<bool>("verbose"));
  const auto tell = [&](const Message& message) { printer.tell(message); };
  if (const auto url = networks::pending_download(flags.find<std::string>("network").value_or(""),
                                                  flags.find<std::string>("cache-dir").value_or(""))) {
    tell(note("Downloading {}", *url));
  }
  const ScoredInputs inputs(flags, needs_reals(wanted), printer.progress());
  std::ranges::for_each(inputs.notes, tell);
  const job::MetricChoice choice = job::choose_metrics(
      flags.find<std::string>("metrics"), metrics::sources_of(flags),
      {.image = inputs.image, .reals = inputs.reals.plain.size, .on_gpu = on_gpu}, tell, printer.progress());
  std::ranges::for_each(choice.notes, tell);
  const std::vector<metrics::Metric> chosen = metrics::parse_metrics(choice.names);
  if (inputs.model) {
    std::ranges::for_each(metrics::suggest_cheaper(chosen, inputs.reals.plain.size, on_gpu), tell);
  } else {
    check_pictures(chosen, inputs, printer);
  }
  tell({.text = placement.description});

  flags.set("metrics", choice.names);
  std::string arguments;
  for (const auto& [name, value] : flags.given()) arguments += flag_argument(name, value) + '\0';
  return arguments;
}

Flags unpack_flags(const std::string& payload) {
  std::vector<std::string> arguments;
  std::istringstream words(payload);
  for (std::string word; std::getline(words, word, '\0');) arguments.push_back(word);
  return parse_arguments(calc_metrics_command(), arguments);
}

int score(const launch::Worker& worker) {
  ops::tune_process(worker.threads);
  const Flags flags = unpack_flags(worker.payload);
  const std::vector<metrics::Metric> chosen = metrics::parse_metrics(flags.get<std::string>("metrics"));
  ScoredInputs inputs(flags, needs_reals(chosen));
  inputs.context.processes = worker.communicator.size();
  std::unique_ptr<networks::Generator> generator;
  if (inputs.model) {
    // In the precision that `train` scores in by default.
    const networks::Compute compute{
        .device = worker.device,
        .half = networks::type_of_precision(networks::default_precision(worker.device.is_cuda()))};
    inference::prepare_device(compute);
    generator = networks::load_generator(*std::exchange(inputs.model, std::nullopt), compute);
  }

  const bool leads = worker.communicator.rank() == 0;
  Printer printer(leads && flags.get<bool>("verbose"));
  const auto tell = [&](const Message& message) { printer.tell(message); };
  int status = 0;
  const auto report = [&](const metrics::Result& result) {
    if (!leads) return;
    if (!result.fault.empty()) {
      status = 1;
      return tell(error_message(fmt::format("{} has no score. {}", result.metric.name, result.fault)));
    }
    const std::string line = job::score_line(result, inputs.context);
    printer.print(std::cout, line);
    try {
      if (inputs.run) job::LogFile(inputs.run->scores_path(result.metric.name)).append(line);
    } catch (const io::WriteError& error) {
      tell(warning("{}", error.what()));
    }
  };
  try {
    metrics::ShardedWork work(worker.communicator, worker.device, printer.progress(),
                              [] { return launch::stop_signal() != 0; });
    metrics::evaluate(work, chosen, {generator.get(), inputs.pictures}, inputs.reals,
                      metrics::sources_of(flags), tell, report);
  } catch (const metrics::Interrupted&) {
    return launch::stopped_status(launch::stop_signal());
  }
  return status;
}

int calc_metrics(const Flags& flags) {
  const launch::Placement placement = launch::place(launch::request_of(flags));
  return launch::run_job(
      {.placement = placement, .prepare = [&](bool) { return prepare(flags, placement); }});
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  topgan::launch::enable_workers(tools::score);
  return tools::run_command(tools::calc_metrics_command(), argc, argv, tools::calc_metrics);
}
