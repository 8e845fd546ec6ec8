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
  try {
    SavedState state{.kind = metadata.at("kind") == "rolling" ? training::SnapshotKind::kRolling
                                                              : training::SnapshotKind::kRegular};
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
