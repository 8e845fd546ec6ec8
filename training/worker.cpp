#include "training/worker.h"

#include <nlohmann/json.hpp>

#include "launch/signals.h"
#include "networks/weights/model_file.h"
#include "networks/weights/transfer.h"
#include "ops/out_of_memory.h"
#include "training/loop.h"
#include "training/options/batch_split.h"
#include "training/options/recipe_of.h"
#include "training/report/best_snapshot.h"
#include "training/run/compute.h"
#include "training/run/data_opener.h"
#include "training/run/replicas.h"

namespace topgan::training {
namespace {

// Paths and hardware may differ between machines. Nothing else may.
std::map<std::string, std::string> facts_of(const TrainingSet& set, const std::optional<Flags>& typed) {
  std::map<std::string, std::string> facts = {{"the build", build_identity()},
                                              {"the data", set.fingerprint()}};
  const Flags shared =
      with_roles(typed.value_or(no_flags()), {Role::kJob, Role::kLength, Role::kLogging, Role::kExecution});
  for (const Flag& flag : train_flags()) {
    const auto value = shared.value(flag.name);
    facts["--" + flag.name] = value ? flag_text(*value) : "not given";
  }
  return facts;
}

void load_model(const Plan& plan, OutputFolder& folder, networks::NamedTensors state, Console& console) {
  const std::string source =
      plan.start == Start::kContinueInPlace
          ? (folder.get().path() / std::filesystem::path(plan.model).filename()).string()
          : plan.model;
  networks::Model model = networks::open_model(source, data_options_of(plan.settings.given).cache_dir);
  const auto is_not_weight = [](const auto& entry) {
    return !entry.first.starts_with("G.") && !entry.first.starts_with("D.") &&
           !entry.first.starts_with("G_ema.");
  };
  if (plan.start == Start::kFineTune) {
    std::erase_if(state, is_not_weight);
    std::erase_if(model.tensors, is_not_weight);
  }
  for (const std::string& line : networks::transfer_weights(model, state)) console.say(line);
}

int say_farewell(OutputFolder& output, const std::optional<Stop>& stop, const LoopContext& context,
                 const std::string& snapshot, Console& console) {
  for (const std::string& name : output.flush_logs())
    console.warn(concat(name, " lacks its last lines, for which there was never room."));
  const RunFolder folder = output.last_seen();
  const double kimg = kimg_of(context.images_seen);
  if (!stop) {
    console.say(concat("Finished at ", kimg, " kimg.\nSnapshot: ", snapshot));
    if (const auto marks = read_best_snapshots(folder.path()); !marks.empty()) {
      const BestSnapshot& best = marks.front();
      console.say(concat("Best:     ", (folder.path() / best.snapshot).lexically_normal().string(), ", with ",
                         best.metric, " ", formatted("%.5g", best.value)));
    }
    const std::filesystem::path grid = folder.grid_path(context.images_seen);
    if (exists(grid)) console.say("Pictures: " + grid.string());
    return 0;
  }
  const std::string ending = concat(
      " at ", kimg, " kimg. ", snapshot.empty() ? "There was nothing to save yet" : "Saved in " + snapshot,
      ". To continue:\n  ", output.continue_command());
  if (!stop->data_fault.empty()) throw UserError(stop->data_fault, "\nStopped", ending);
  console.say(
      concat("Stopped by ", stop->signal != 0 ? launch::signal_name(stop->signal) : "--max-hours", ending));
  return stop->signal != 0 ? launch::stopped_status(stop->signal) : 0;
}

int train(const Plan& plan, const Recipe& recipe, const Flags& local_flags, const TrainingSet& set,
          launch::Communicator& communicator, at::Device device) {
  const Flags flags = plan.settings.flags();
  const bool is_first = communicator.rank() == 0;
  Console console;
  const auto folder = is_first ? std::make_unique<OutputFolder>(plan, console) : nullptr;

  Trainer trainer(recipe, choose_compute(flags, device, communicator, console), communicator,
                  set.labels(device));
  choose_replay(flags, device, trainer, console);
  if (is_first && plan.start != Start::kAfresh) load_model(plan, *folder, trainer.state(), console);
  // Even initial weights, whose last bits may depend on a machine's maths library.
  share_state(communicator, trainer.state());
  LoopContext context(device);
  from_json(nlohmann::json(plan.context), context);

  BatchLoader loader(set, {.seed = recipe.seed,
                           .images_seen = context.images_seen,
                           .batch = recipe.batch,
                           .rank = communicator.rank(),
                           .processes = communicator.size(),
                           .workers = flags.get<int64_t>("workers"),
                           .device = device});
  Scorer scorer(plan, folder.get(), local_flags, set, trainer.averaged_generator(), communicator, console);
  const auto reporter =
      is_first ? start_reporting(plan, recipe, trainer, set, *folder, console) : std::make_unique<Reporter>();
  Checkpoints checkpoints(plan, folder.get(), trainer.state(), communicator, console);
  Interruptions interruptions(communicator, loader, checkpoints, plan.deadline);

  const std::optional<Stop> stop =
      Loop{Schedule(flags), trainer, context, interruptions, checkpoints, scorer, *reporter}.run();
  return is_first ? say_farewell(*folder, stop, context, checkpoints.newest(), console) : 0;
}

}  // namespace

int carry_out(const Plan& plan, launch::Communicator& communicator, c10::Device device,
              const std::optional<Flags>& typed) {
  Flags local_flags = plan.settings.given;
  if (typed) local_flags.override_with(with_roles(*typed, {Role::kFiles}));
  const networks::ImageSpec& image = plan.settings.architecture.image;
  DataOpener data;
  const TrainingSet& set = data.open(local_flags, image.resolution, image.channels);
  confirm_agreement(communicator, facts_of(set, typed));
  if (set.fingerprint() != plan.settings.data_fingerprint) {
    throw UserError("The data has changed since this job started. Let it come to rest, then start again.");
  }

  const Recipe recipe = recipe_of(plan.settings, communicator.size());
  try {
    return train(plan, recipe, local_flags, set, communicator, device);
  } catch (const std::exception& error) {
    const auto shortage = ops::describe_out_of_memory(error, device);
    if (!shortage) throw;
    throw UserError("Process ", communicator.rank(), " ", *shortage, ". ",
                    less_memory_advice(split_of(recipe, communicator.size())));
  }
}

}  // namespace topgan::training
