// What a snapshot's metadata says about the run that wrote it.
#pragma once

#include "job/options/settings.h"
#include "networks/checkpoint/model.h"
#include "training/loop.h"

namespace topgan::job {

struct SavedState {
  Settings settings;
  training::LoopContext context{at::kCPU};
  training::SnapshotKind kind = training::SnapshotKind::kRegular;
};

// Without any path.
networks::Metadata to_metadata(const SavedState& state);

bool has_saved_state(const networks::Metadata& metadata);

// From a snapshot's header, or from all of it. The paths come from the run folder, if the source lies in one.
// They throw UserError, which names the source.
SavedState read_saved_state(const networks::Metadata& metadata, const std::string& source);
SavedState read_saved_state(const networks::Model& model);

}  // namespace topgan::job
