#include "job/folder/saved_state.h"

#include <nlohmann/json.hpp>

#include "io/json.h"

namespace topgan::job {

networks::Metadata to_metadata(const SavedState& state) {
  return {{"training_options", io::json_text(state.settings)},
          {"loop_context", io::json_text(state.context)},
          {"kind", state.kind == training::SnapshotKind::kRolling ? "rolling" : "regular"}};
}

bool has_saved_state(const networks::Metadata& metadata) { return metadata.contains("loop_context"); }

SavedState read_saved_state(const networks::Metadata& metadata, const std::string& source) {
  if (!has_saved_state(metadata)) {
    throw UserError(
        "{} holds no training state, so no run can continue from it. Move it out of the run's folder.",
        source);
  }
  try {
    // Not in braces: if a later member's initialiser throws, GCC 12 destroys the members of `settings` twice.
    SavedState state;
    if (metadata.at("kind") == "rolling") state.kind = training::SnapshotKind::kRolling;
    from_json(io::parse_json(metadata.at("training_options"), "training_options"), state.settings);
    from_json(io::parse_json(metadata.at("loop_context"), "loop_context"), state.context);
    return state;
  } catch (const std::exception& error) {
    throw UserError(
        "The training state in {} can't be read ({}). --resume-mode=finetune takes its weights alone.",
        source, error.what());
  }
}

}  // namespace topgan::job
