#include "job/options/data_opener.h"

#include "data/data_flags.h"
#include "job/options/hyperparameters.h"

namespace topgan::job {
namespace {

// Grids and resized photos that were written among the data would count as data at the next start.
void keep_output_out_of_data(const RunConfig& config) {
  const auto resolved = [](const std::string& path) {
    std::error_code unreachable;  // Whoever opens the path says so.
    return (std::filesystem::weakly_canonical(std::filesystem::absolute(path, unreachable), unreachable) / "")
        .string();
  };
  const std::string data = config.data ? resolved(*config.data) : "";
  const auto check = [&](Field field, const std::optional<std::string>& path) {
    if (data.empty() || !path || !resolved(*path).starts_with(data)) return;
    throw UserError(
        "--{}={} lies inside --data, so its pictures would be trained on. Choose a folder outside.",
        field.flag_name(), *path);
  };
  check(&RunConfig::outdir, config.outdir);
  check(&RunConfig::cache_dir, config.cache_dir);
}

}  // namespace

DataDefaults data_defaults_of(const Settings& settings) {
  const ImageSpec& image = settings.architecture.image;
  return {image.size(),
          image.channels,
          data::window_of(settings.flags()->window),
          {image.label_dim, settings.class_names}};
}

const data::TrainingSet& DataOpener::open(const RunConfig& config, const DataDefaults& defaults) {
  keep_output_out_of_data(config);
  data::DataOptions options = data_options_of(config);
  if (!options.size) options.size = defaults.size;
  if (!options.channels) options.channels = defaults.channels;
  if (!options.window) options.window = defaults.window;
  options.classes = defaults.classes;
  options.fills_cache = fills_cache_;
  if (set_) {
    // Asking for what the pictures came as anyway changes nothing.
    data::DataOptions explicit_last = options_;
    if (options.size) explicit_last.size = set_->image_spec().size();
    if (options.channels) explicit_last.channels = set_->image_spec().channels;
    if (options.window) explicit_last.window = set_->window();
    if (options.classes.count > 0)
      explicit_last.classes = {set_->image_spec().label_dim, set_->class_names()};
    if (options == explicit_last) return *set_;
  }
  set_ = std::make_unique<data::TrainingSet>(options, progress_);
  options_ = options;
  return *set_;
}

DataOpener::RunData DataOpener::open_for(const Settings& run, const RunConfig& config,
                                         DataDefaults defaults) {
  const DataMatch match =
      match_data(open(config, defaults).pictures(), run.data_fingerprint, run.class_names);
  if (match.class_names.empty()) return {*set_, match};
  defaults.classes.names = match.class_names;
  return {open(config, defaults), match};
}

}  // namespace topgan::job
