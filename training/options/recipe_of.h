// What the settled flags mean to the trainer and to the data.
#pragma once

#include "training/data/training_set.h"
#include "training/loop_context.h"
#include "training/options/batch_split.h"
#include "training/options/settings.h"
#include "training/recipe.h"

namespace topgan::training {

// Throws UserError if the batch can't be cut as the flags ask.
Recipe recipe_of(const Settings& settings, int processes);

inline BatchSplit split_of(const Recipe& recipe, int processes) {
  return {recipe.batch, processes, recipe.batch_gpu, recipe.mbstd_group};
}

DataOptions data_options_of(const Flags& flags);

// The context of a first iteration, on the host.
LoopContext first_context(const Flags& flags);

// Brings a saved context up to date with the flags that have changed since.
void amend_context(LoopContext& context, const Flags& before, const Flags& now);

}  // namespace topgan::training
