#include "job/options/private_paths.h"

#include <array>

#include "io/download.h"

namespace topgan::job {
namespace {

// Those that a run elsewhere can do without. Some may hold a public name instead, which is no secret.
std::array<Field, 5> optional_paths() {
  return {&RunConfig::outdir, &RunConfig::cache_dir, &RunConfig::detector, &RunConfig::dinov2,
          &RunConfig::resnet};
}

bool holds_path(const TrainFlags& flags, Field field) {
  if (!flags.is_given(field)) return false;
  const std::string text = flag_text(flags.value(field).value());
  return text.starts_with('/') || io::is_url(text);
}

bool are_labels_withheld(const TrainFlags& flags) {
  return flags->labels && (flags->labels == kWithheldLabels || flags->labels->starts_with(kWithheldData));
}

}  // namespace

Settings without_paths(Settings settings) {
  TrainFlags& given = settings.given;
  move_labels_with_data(given, kWithheldData);
  if (given->data) given.set(&RunConfig::data, std::string(kWithheldData));
  if (holds_path(given, &RunConfig::labels)) given.set(&RunConfig::labels, std::string(kWithheldLabels));
  for (const Field field : optional_paths()) {
    if (holds_path(given, field)) given.erase({field});
  }
  for (TrainFlags* flags : {&given, &settings.job}) {
    if ((*flags)->resume) flags->set(&RunConfig::resume, std::string(kWithheldModel));
  }
  return settings;
}

void restore_paths(Settings& settings, const TrainFlags& recorded) {
  const auto restore = [&](TrainFlags& flags, Field field, bool is_withheld) {
    if (is_withheld && recorded.is_given(field)) flags.set(field, recorded.value(field).value());
  };
  TrainFlags& given = settings.given;
  restore(given, &RunConfig::data, given->data == kWithheldData);
  restore(given, &RunConfig::labels, are_labels_withheld(given));
  for (const Field field : optional_paths())
    restore(given, field, !given.is_given(field) && holds_path(recorded, field));
  for (TrainFlags* flags : {&given, &settings.job})
    restore(*flags, &RunConfig::resume, (*flags)->resume == kWithheldModel);
}

void move_labels_with_data(TrainFlags& flags, const std::filesystem::path& data) {
  if (!flags->labels || !flags->data) return;
  const auto normal = [](const std::string& path) { return std::filesystem::path(path).lexically_normal(); };
  const std::filesystem::path within = normal(*flags->labels).lexically_relative(normal(*flags->data));
  if (!within.empty() && *within.begin() != "..") flags.set(&RunConfig::labels, (data / within).string());
}

void check_paths_known(const TrainFlags& flags) {
  std::vector<std::string> needed;
  if (flags->data == kWithheldData) needed.emplace_back("its pictures with --data");
  if (flags->labels == kWithheldLabels) needed.emplace_back("its label file with --labels");
  if (needed.empty()) return;
  throw UserError("Away from its run folder, a snapshot does not know where its data is. Give {}.",
                  join(needed, ", and "));
}

}  // namespace topgan::job
