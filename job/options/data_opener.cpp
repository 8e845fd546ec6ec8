#include "job/options/data_opener.h"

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

const data::TrainingSet& DataOpener::open(const RunConfig& config, std::optional<int64_t> resolution,
                                          std::optional<int64_t> channels) {
  keep_output_out_of_data(config);
  data::DataOptions options = data_options_of(config);
  if (!options.resolution) options.resolution = resolution;
  options.channels = channels;
  if (set_) {
    // Asking for the shape that the pictures came in anyway changes nothing.
    data::DataOptions explicit_last = options_;
    if (options.resolution) explicit_last.resolution = set_->image_spec().resolution;
    if (options.channels) explicit_last.channels = set_->image_spec().channels;
    if (options == explicit_last) return *set_;
  }
  set_ = std::make_unique<data::TrainingSet>(options, progress_);
  options_ = options;
  return *set_;
}

}  // namespace topgan::job
