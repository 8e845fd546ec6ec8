// What a new run takes when no --cfg is typed: the best recipe that there is evidence for, and on a CPU a job
// that ends in about a night.
#pragma once

#include "job/options/settings.h"

namespace topgan::job {

// Whether the flags leave the recipe to topgan. The demo and StyleGAN3 have their own.
bool leaves_recipe_open(const Flags& typed);

// The same for a run, whose model may be a StyleGAN3.
bool has_default_recipe(const Settings& settings);

// Stores a preset for few and small pictures among the derived flags. All other sets keep `auto`.
void choose_recipe(Settings& settings, int64_t pictures, ImageSize size);

// Turns a new run's recipe into the one that it has with --vision-aided=0.
void go_without_heads(Settings& settings);

// On a CPU, the default size is halved until its longer side is at most this.
inline constexpr int64_t kLargestCpuSide = 127;

// --cbase and --cmax for a new model on a CPU. The second follows a typed --cbase.
Flags cpu_width(const Flags& flags, ImageSize size);

// --kimg for a night on two CPU cores, with ticks and scores to match. The rule counts arithmetic, so that it
// gives the same run on every machine.
Flags cpu_length(const Flags& flags, const networks::Architecture& architecture);

}  // namespace topgan::job
