#include "training/run/data_opener.h"

#include "training/options/recipe_of.h"

namespace topgan::training {
namespace {

// Grids and resized photos that were written among the data would count as data at the next start.
void keep_output_out_of_data(const Flags& flags) {
  const auto resolved = [&](const char* name) {
    std::error_code unreachable;  // Whoever opens the path says so.
    return std::filesystem::weakly_canonical(
               std::filesystem::absolute(flags.get<std::string>(name), unreachable), unreachable) /
           "";
  };
  if (!flags.is_given("data") || resolved("data").empty()) return;
  for (const char* name : {"outdir", "cache-dir"}) {
    if (flags.value(name) && resolved(name).native().starts_with(resolved("data").native())) {
      throw UserError("--", name, "=", flags.get<std::string>(name),
                      " lies inside --data, so its pictures would be trained on. Choose a folder outside.");
    }
  }
}

}  // namespace

const TrainingSet& DataOpener::open(const Flags& flags, std::optional<int64_t> resolution,
                                    std::optional<int64_t> channels) {
  keep_output_out_of_data(flags);
  DataOptions options = data_options_of(flags);
  if (!options.resolution) options.resolution = resolution;
  options.channels = channels;
  if (set_) {
    // Asking for the shape that the pictures came in anyway changes nothing.
    DataOptions explicit_last = options_;
    if (options.resolution) explicit_last.resolution = set_->image_spec().resolution;
    if (options.channels) explicit_last.channels = set_->image_spec().channels;
    if (options == explicit_last) return *set_;
  }
  set_ = std::make_unique<TrainingSet>(options, progress_);
  options_ = options;
  return *set_;
}

}  // namespace topgan::training
