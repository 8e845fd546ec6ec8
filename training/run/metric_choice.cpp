#include "training/run/metric_choice.h"

namespace topgan::training {
namespace {

metrics::PictureSeries series_of(const TrainingSet& set, const std::string& mirrors) {
  const networks::ImageSpec& image = set.image_spec();
  return metrics::stored_pictures(
      set.size(), image.resolution,
      concat(set.fingerprint(), " at ", image.resolution, "x", image.channels, " ", mirrors),
      [set](int64_t item) { return set.read(item); });
}

}  // namespace

MetricChoice confirm_metrics(const Flags& flags, const std::string& wanted,
                             const std::function<void(const std::vector<metrics::Metric>&)>& check) {
  try {
    check(metrics::parse_metrics(wanted));
    return {wanted};
  } catch (const UserError& error) {
    if (flags.is_given("metrics")) {
      throw UserError(error.what(), "\n--metrics=", metrics::kPixelMetric, " needs no network.");
    }
    return {metrics::kPixelMetric,
            {concat("Warning: ", error.what(), "\nScoring by ", metrics::kPixelMetric, " instead.")}};
  }
}

MetricChoice choose_metrics(const Flags& flags, const MetricCircumstances& circumstances,
                            const metrics::Say& announce, const io::Progress& progress) {
  const metrics::Sources sources(flags);
  std::vector<std::string> notes;
  const auto check = [&](std::vector<metrics::Metric> wanted) {
    std::erase_if(wanted, [&](const metrics::Metric& metric) {
      const auto source = metrics::pending_download(metric.features, sources);
      if (!source || circumstances.may_download) return false;
      notes.push_back(concat(metric.name, " needs ", *source,
                             ", which is not in the cache. Add --download to fetch it in a dry run."));
      return true;
    });
    for (const std::string& doubt :
         metrics::check_networks(wanted, sources, circumstances.image, announce, progress)) {
      notes.push_back("Warning: " + doubt);
    }
  };
  MetricChoice choice = confirm_metrics(
      flags, flags.find<std::string>("metrics").value_or(metrics::default_metric(circumstances.on_gpu)),
      check);

  metrics::check_counts(metrics::parse_metrics(choice.names), circumstances.reals);
  std::ranges::copy(notes, std::back_inserter(choice.notes));
  return choice;
}

metrics::Reals reals_of(const TrainingSet& set, const DataOptions& options) {
  const TrainingSet plain = set.whole(/*mirrored=*/false);
  const auto lookup = [table = plain.labels(at::kCPU)](const at::Tensor& items) {
    return table.lookup(items, at::kFloat);
  };
  return {
      series_of(plain, ""),
      series_of(set.whole(/*mirrored=*/true), concat(options.mirror ? "x" : "", options.mirrory ? "y" : "")),
      metrics::stored_labels(plain.size(), lookup)};
}

}  // namespace topgan::training
