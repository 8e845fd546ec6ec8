// For the commands that take a model.
#pragma once

#include <iostream>

#include "base/flags.h"
#include "networks/weights/model_file.h"
#include "tools/cli/shown_progress.h"
#include "training/run/run_model.h"

namespace topgan::tools {

inline Flag model_flag(const std::string& name) {
  return {name, Flag::Path{"MODEL"},
          "A snapshot, a run folder, a .pkl, the URL of either, or an alias such as ffhq256"};
}

inline Flag cache_dir_flag() {
  return {"cache-dir", Flag::Path{"DIR"}, "Where downloads are kept (default: ~/.cache/topgan)"};
}

// The source, or for a run folder the snapshot that stands for it, which is then named.
inline std::string find_model(const std::string& source) {
  std::vector<std::string> notes;
  std::string found = training::snapshot_to_use(source, notes);
  for (const std::string& note : notes) std::cerr << note + "\n";
  return found;
}

// The model, downloaded in plain sight if need be.
inline networks::Model open_model_at(const std::string& source, const Flags& flags) {
  const std::string cache_dir = flags.find<std::string>("cache-dir").value_or("");
  if (const auto url = networks::pending_download(source, cache_dir))
    std::cout << "Downloading " << *url << "\n" << std::flush;
  networks::Model model = networks::open_model(find_model(source), cache_dir, shown_progress());
  for (const std::string& warning : model.warnings) std::cerr << warning + "\n";
  return model;
}

// The same for the model that a flag names.
inline networks::Model open_model(const Flags& flags, std::string_view flag) {
  return open_model_at(flags.get<std::string>(flag), flags);
}

// Refuses an output that would take the place of a file that it is made from.
inline void check_spares(const std::filesystem::path& output, const std::string& source) {
  std::vector<std::string> unsaid;
  if (std::error_code absent;
      exists(output, absent) && equivalent(output, training::snapshot_to_use(source, unsaid), absent)) {
    throw UserError(output.string(),
                    " is an input, and the output would replace it. Write the output elsewhere.");
  }
}

// The same for an output that is no model. A wildcard that matches two snapshots must not cost the second.
inline void check_spares_models(const std::filesystem::path& output, const std::string& source) {
  check_spares(output, source);
  const std::string extension = lower_case(output.extension().native());
  if (std::error_code absent;
      (extension == ".safetensors" || extension == ".pkl") && exists(output, absent)) {
    throw UserError(output.string(),
                    " looks like a model, and the output would replace it. Name a .pt file.");
  }
}

}  // namespace topgan::tools
