#include "job/options/metric_choice.h"

namespace topgan::job {
namespace {

// `count` of the set's items from `first`, which `variant` tells from others of the same data.
metrics::PictureSeries series_of(const data::TrainingSet& set, const std::string& variant, int64_t first,
                                 int64_t count, const at::Tensor& labels = {}) {
  const ImageSpec& image = set.image_spec();
  return metrics::stored_pictures(
      count, image.size.longer_side(),
      fmt::format("{} at {}x{} {}", set.fingerprint(), flag_text(size_value(image.size)), image.channels,
                  variant),
      [set, first](int64_t item) { return set.read(first + item); }, labels);
}

metrics::PictureSeries series_of(const data::TrainingSet& set, const std::string& variant) {
  return series_of(set, variant, 0, set.size(), set.labels(at::kCPU).values);
}

std::vector<metrics::PictureSeries> trained_series(const data::TrainingSet& set,
                                                   const data::DataOptions& options) {
  std::vector<std::string> flips = {""};
  if (options.mirror) flips.emplace_back("flipped x");
  if (options.mirrory) flips.emplace_back("flipped y");
  if (options.mirror && options.mirrory) flips.emplace_back("flipped xy");
  const int64_t count = set.size() / std::ssize(flips);
  const std::string subset = options.subset ? fmt::format(" subset {} of seed {}", count, options.seed) : "";
  std::vector<metrics::PictureSeries> series;
  for (const std::string& flip : flips)
    series.push_back(series_of(set, flip + subset, count * std::ssize(series), count));
  return series;
}

}  // namespace

MetricChoice confirm_metrics(const std::string& wanted, bool is_default, int64_t channels,
                             const std::function<void(const std::vector<metrics::Metric>&)>& check) {
  try {
    check(metrics::parse_metrics(wanted));
    return {wanted};
  } catch (const Error& error) {
    if (!is_default)
      rethrow_as(error, "{}\n--metrics={} needs no network.", error.what(), metrics::kPixelMetric);
    const std::string on_cpu = metrics::default_metric(/*on_gpu=*/false, channels);
    if (wanted != on_cpu && on_cpu != metrics::kPixelMetric) {
      MetricChoice choice = confirm_metrics(on_cpu, is_default, channels, check);
      choice.notes.insert(choice.notes.begin(), warning("{}\nTrying {} instead.", error.what(), on_cpu));
      return choice;
    }
    return {metrics::kPixelMetric,
            {warning("{}\nScoring by {} instead. It picks no best snapshot for colour pictures.",
                     error.what(), metrics::kPixelMetric)}};
  }
}

MetricChoice choose_metrics(const std::optional<std::string>& names, const metrics::Sources& sources,
                            const ScoringSetup& setup, const MessageSink& announce,
                            const io::Progress& progress) {
  Messages notes;
  const auto check = [&](std::vector<metrics::Metric> wanted) {
    if (!names) metrics::check_counts(wanted, setup.reals);  // So that a default is replaced.
    std::erase_if(wanted, [&](const metrics::Metric& metric) {
      const auto source = metrics::pending_download(metric.features, sources);
      if (!source || setup.may_download) return false;
      notes.push_back(note("{} needs {}, which is not in the cache. Add --download to fetch it in a dry run.",
                           metric.name, *source));
      return true;
    });
    append(notes, metrics::check_networks(wanted, sources, setup.image, setup.reals, announce, progress));
  };
  MetricChoice choice =
      confirm_metrics(names.value_or(metrics::default_metric(setup.on_gpu, setup.image.channels)), !names,
                      setup.image.channels, check);
  if (!names && setup.checks_memorisation) choice.names += ",mem_pixels";

  metrics::check_counts(metrics::parse_metrics(choice.names), setup.reals);
  append(choice.notes, notes);
  return choice;
}

metrics::Reals reals_of(const data::TrainingSet& set, const data::DataOptions& options) {
  const data::TrainingSet plain = set.whole(/*mirrored=*/false);
  const auto lookup = [table = plain.labels(at::kCPU)](const at::Tensor& items) {
    return table.lookup(items, at::kFloat);
  };
  return {series_of(plain, ""),
          series_of(set.whole(/*mirrored=*/true),
                    fmt::format("{}{}", options.mirror ? "x" : "", options.mirrory ? "y" : "")),
          metrics::stored_labels(plain.size(), lookup), trained_series(set, options), set.class_names()};
}

}  // namespace topgan::job
