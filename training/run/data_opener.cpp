#include "training/run/data_opener.h"

#include "training/options/recipe_of.h"

namespace topgan::training {

const TrainingSet& DataOpener::open(const Flags& flags, std::optional<int64_t> resolution,
                                    std::optional<int64_t> channels) {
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
