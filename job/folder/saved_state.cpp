#include "job/folder/saved_state.h"

#include <nlohmann/json.hpp>

#include "io/json.h"
#include "networks/checkpoint/snapshot.h"

namespace topgan::job {

networks::Metadata to_metadata(const SavedState& state) {
  Settings settings = state.settings;
  settings.class_names.clear();  // They have a key of their own.
  return {{"training_options", io::json_text(settings)},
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
    if (const auto names = metadata.find(networks::kClassNamesKey); names != metadata.end())
      io::parse_json(names->second, names->first).get_to(state.settings.class_names);
    return state;
  } catch (const std::exception& error) {
    throw UserError(
        "The training state in {} can't be read ({}). --resume-mode=finetune takes its weights alone.",
        source, error.what());
  }
}

SavedState read_saved_state(const networks::Model& model) {
  SavedState state = read_saved_state(model.metadata, model.source);
  state.settings.class_names = model.class_names;
  return state;
}

}  // namespace topgan::job
