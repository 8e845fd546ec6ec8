#pragma once

#include <optional>

#include "base/flags.h"
#include "metrics/evaluation.h"
#include "networks/weights/model.h"
#include "training/run/run_folder.h"
#include "training/run/score_files.h"

namespace topgan::tools {

// What the flags of calc_metrics name, opened and checked.
struct ScoredInputs {
  // Data is opened only if the metrics or the model's labels need it. Throws UserError.
  ScoredInputs(const Flags& flags, bool needs_reals, const io::Progress& progress = {});

  std::optional<networks::Model> model;  // Or else `pictures`.
  metrics::PictureSeries pictures;
  metrics::Reals reals;
  networks::ImageSpec image;

  std::optional<training::RunFolder> run;  // That the model lies in.
  training::ScoreContext context;
  std::vector<std::string> notes;
};

}  // namespace topgan::tools
