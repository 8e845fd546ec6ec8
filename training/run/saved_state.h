// What a snapshot's metadata says about the run that wrote it.
#pragma once

#include "networks/weights/model.h"
#include "training/loop_context.h"
#include "training/options/settings.h"

namespace topgan::training {

enum class SnapshotKind : uint8_t {
  kRegular,  // Of --snap, or of the run's end.
  kRolling,  // Of --save-minutes, or of a stop. Later ones replace it.
};

struct SavedState {
  Settings settings;
  LoopContext context{at::kCPU};
  SnapshotKind kind = SnapshotKind::kRegular;
};

networks::Metadata to_metadata(const SavedState& state);

bool has_saved_state(const networks::Metadata& metadata);

// Throws UserError, which names `source`.
SavedState read_saved_state(const networks::Metadata& metadata, const std::string& source);

}  // namespace topgan::training
