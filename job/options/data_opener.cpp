#include "job/options/data_opener.h"

#include "data/data_flags.h"
#include "job/options/default_recipe.h"
#include "job/options/hyperparameters.h"

namespace topgan::job {
namespace {

// Grids and resized photos that were written among the data would count as data at the next start.
void keep_output_out_of_data(const Flags& flags) {
  const auto resolved = [](const std::string& path) {
    std::error_code unreachable;  // Whoever opens the path says so.
    return (std::filesystem::weakly_canonical(std::filesystem::absolute(path, unreachable), unreachable) / "")
        .string();
  };
  const std::optional<std::string> data = flags[kFlag.data];
  for (const std::string_view name : std::initializer_list<std::string_view>{kFlag.outdir, kFlag.cache_dir}) {
    const auto path = flags.find<std::string>(name);
    if (!data || !path || !resolved(*path).starts_with(resolved(*data))) continue;
    throw UserError(
        "--{}={} lies inside --data, so its pictures would be trained on. Choose a folder outside.", name,
        *path);
  }
}

}  // namespace

DataDefaults data_defaults_of(const Settings& settings) {
  const ImageSpec& image = settings.architecture.image;
  return {image.size,
          image.channels,
          image.is_alpha_data,
          data::window_of(settings.flags()[kFlag.window]),
          {image.label_dim, settings.class_names}};
}

const data::TrainingSet& DataOpener::open(const Flags& flags, const DataDefaults& defaults) {
  keep_output_out_of_data(flags);
  data::DataOptions options = data_options_of(flags);
  if (!options.size) options.size = defaults.size;
  if (on_cpu_ && leaves_recipe_open(flags)) options.largest_default_side = kLargestCpuSide;
  if (!options.channels) options.channels = defaults.channels;
  if (!options.is_alpha_data && options.channels == 4) options.is_alpha_data = defaults.is_alpha_data;
  if (!options.window) options.window = defaults.window;
  options.classes = defaults.classes;
  options.fills_cache = fills_cache_;
  if (set_) {
    // The open set also serves options that only ask for what it already has.
    data::DataOptions explicit_last = options_;
    if (options.size) explicit_last.size = set_->image_spec().size;
    if (options.channels) explicit_last.channels = set_->image_spec().channels;
    if (options.is_alpha_data && options.channels == 4)
      explicit_last.is_alpha_data = set_->image_spec().is_alpha_data;
    if (options.window) explicit_last.window = set_->window();
    if (options.classes.count > 0)
      explicit_last.classes = {set_->image_spec().label_dim, set_->class_names()};
    if (options == explicit_last) return *set_;
  }
  set_ = std::make_unique<data::TrainingSet>(options, progress_);
  options_ = options;
  return *set_;
}

DataOpener::RunData DataOpener::open_for(const Settings& run, const Flags& flags, DataDefaults defaults) {
  const records::DataMatch match =
      records::match_data(open(flags, defaults).pictures(), run.data_fingerprint, run.class_names);
  if (match.class_names.empty()) return {*set_, match};
  defaults.classes.names = match.class_names;
  return {open(flags, defaults), match};
}

}  // namespace topgan::job
