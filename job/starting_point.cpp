#include "job/starting_point.h"

#include <set>

#include "base/invocation.h"
#include "base/printable.h"
#include "data/labels/classes.h"
#include "job/folder/environment.h"
#include "networks/checkpoint/model_file.h"

namespace topgan::job {
namespace {

void complete_plan(StartingPoint& point, const launch::Placement& placement, const data::TrainingSet& set) {
  Settings& settings = point.plan.settings;
  point.set = &set;
  settings.data_fingerprint = set.fingerprint();
  settings.class_names = set.class_names();
  settings.derived.erase(kFlag.window);
  if (const auto& window = set.window(); window && !settings.given[kFlag.window])
    settings.derived.set_value(kFlag.window, window->text());
  complete_settings(settings, {set.image_spec(), set.size_without_mirrors()}, placement,
                    point.plan.continues());
  point.plan.gpu.bytes = placement.gpu.memory_bytes;
  point.plan.hyperparameters(placement.processes);  // For its checks.
}

void start_counters(StartingPoint& point) {
  const Flags flags = point.plan.settings.flags();
  point.plan.context = first_context(flags);
  if (point.is_finished()) {
    throw UserError(
        "--nkimg starts the count at or past the run's end, --kimg={}. Raise --kimg, which counts from 0.",
        flags[kFlag.total_kimg]);
  }
}

bool have_same_names(const std::vector<std::string>& first, const std::vector<std::string>& second) {
  const auto keys_of = [](const std::vector<std::string>& names) {
    std::multiset<std::string> keys;
    for (const std::string& name : names) keys.insert(data::class_key(name));
    return keys;
  };
  return keys_of(first) == keys_of(second);
}

[[noreturn]] void refuse_other_classes(const Flags& typed, const networks::Model& model,
                                       const Settings& run) {
  Flags tuning =
      without(merged(typed, with_roles(run.given, {Role::kFiles, Role::kJob})), {kFlag.continued_folder});
  tuning.set_value(kFlag.resume, model.source);
  tuning.set_value(kFlag.resume_mode, "finetune");
  throw UserError(
      "An earlier release began {}, and sorted these pictures into other classes{}. So it can't continue as "
      "it is.\n"
      "To continue with its classes, add --labels=FILE: a table with each picture's file_name, and its class "
      "number "
      "as label.\nTo fine-tune it on today's classes:\n  {}",
      model.source, model.class_names.empty() ? "" : ": " + some_of(model.class_names),
      command_text(invocation("train"), tuning));
}

}  // namespace

bool StartingPoint::is_finished() const {
  return plan.context.images_seen >= schedule_of(plan.settings.flags()).total_images;
}

StartingPoint start_afresh(const Request& request, DataOpener& data) {
  const Flags& typed = request.typed;
  StartingPoint point;
  point.plan.settings = new_settings(typed, std::nullopt);
  complete_plan(point, request.placement, data.open(point.plan.settings.given));
  start_counters(point);
  point.notes.push_back({.text = typed[kFlag.auto_resume]
                                     ? "Starting afresh: this job has no snapshot to continue yet."
                                     : "Starting afresh."});
  return point;
}

StartingPoint fine_tune(const Request& request, DataOpener& data, const networks::Model& model) {
  const Flags& typed = request.typed;
  StartingPoint point;
  if (!model.has_network("G") || !model.has_network("D")) {
    throw UserError(
        "{} lacks the network {}, so it can generate pictures but can't be trained. Resume a file that has "
        "both G and D.",
        model.source, model.has_network("D") ? "G" : "D");
  }
  point.plan.start = Start::kFineTune;
  point.plan.model = model.source;
  point.model_checksum = model_checksum(model);
  point.plan.settings = new_settings(typed, model.architecture);
  point.plan.settings.start_checksum = point.model_checksum;
  // The pictures decide between grey and colour, but an RGBA model stays RGBA.
  const ImageSpec& image = model.architecture.image;
  DataDefaults defaults{.size = image.size,
                        .channels = image.channels == 4 ? std::optional(image.channels) : std::nullopt,
                        .is_alpha_data = image.is_alpha_data ? std::optional(true) : std::nullopt,
                        .classes = {.count = image.label_dim}};
  const data::TrainingSet* set = &data.open(point.plan.settings.given, defaults);
  // Each class then starts from its own embedding.
  if (set->class_names() != model.class_names && have_same_names(set->class_names(), model.class_names)) {
    defaults.classes.names = model.class_names;
    set = &data.open(point.plan.settings.given, defaults);
  }
  complete_plan(point, request.placement, *set);
  start_counters(point);
  point.notes.push_back(note("Fine-tuning {}: its weights, with new counters and optimisers.", model.source));
  if (const auto run = networks::describe_python_run(model)) point.advice.push_back({.text = *run});
  return point;
}

StartingPoint continue_from(const Request& request, DataOpener& data, const networks::Model& model,
                            Start start) {
  const Flags& typed = request.typed;
  StartingPoint point;
  SavedState saved = read_saved_state(model);
  Plan& plan = point.plan;
  plan.settings = continued_settings(typed, saved.settings);
  plan.start = start;
  plan.model = model.source;
  plan.context = saved.context;
  point.model_checksum = model_checksum(model);
  if (start == Start::kContinue) plan.settings.start_checksum = point.model_checksum;

  const ImageSpec& image = model.architecture.image;
  const auto [set, match] =
      data.open_for(saved.settings, plan.settings.given, data_defaults_of(saved.settings));
  if (match.kind == records::DataMatch::Kind::kOtherClasses)
    refuse_other_classes(typed, model, plan.settings);
  const bool is_other_data = match.kind == records::DataMatch::Kind::kOtherData;
  if (is_other_data && start == Start::kContinue && !typed[kFlag.resume_mode]) {
    throw UserError(
        "{} was trained on other data. Add --resume-mode=continue to continue its run with this data, or "
        "--resume-mode=finetune to start a new run from its weights.",
        model.source);
  }
  if (is_other_data && typed[kFlag.continued_folder] && !accepts_other_data(typed)) {
    throw UserError(
        "The data has changed since {} was trained on it. Put it back as it was, or add "
        "--resume-mode=continue to continue the run with the new data.",
        model.source);
  }
  if (set.image_spec() != image) {
    throw UserError(
        "{} was trained with another resolution or number of classes or channels, so its run can't be "
        "continued. "
        "--resume-mode=finetune starts a new run from the weights that fit.",
        model.source);
  }
  if (is_other_data) data::check_renamed_classes(model.class_names, set.class_names());
  try {
    complete_plan(point, request.placement, set);
  } catch (const Error& error) {
    if (start != Start::kContinueInPlace) throw;
    rethrow_as(
        error,
        "{}\nA flag that changes the training, as --batch does, makes another job for --auto-resume. To "
        "continue this one with such a flag, use --resume={}.",
        error.what(), model.source);
  }

  amend_context(plan.context, saved.settings.flags(), plan.settings.flags());
  point.notes.push_back(
      note("Continuing from {}, at {} kimg.", model.source, training::kimg_of(saved.context.images_seen)));
  point.has_data_changed = is_other_data || !match.change.empty();
  if (is_other_data) point.notes.push_back(note("  Changed: the data"));
  if (!match.change.empty()) point.notes.push_back(note("  {}", match.change));
  if (auto& kimg = plan.settings.unseeded_grids_kimg)
    kimg = std::min(*kimg, training::kimg_of(saved.context.images_seen));
  if (const auto [was, is] = std::ranges::mismatch(model.class_names, set.class_names());
      was != model.class_names.end() && is != set.class_names().end()) {
    point.notes.push_back(warning(
        "the classes have other names now: class {} was {}, and is {}. The model knows them by number.",
        was - model.class_names.begin(), printable(*was), printable(*is)));
  }
  for (const std::string& change :
       differences(inheritable(saved.settings.flags()), inheritable(plan.settings.flags()))) {
    point.notes.push_back(note("  Changed {}", change));
  }
  return point;
}

}  // namespace topgan::job
