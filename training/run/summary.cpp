#include "training/run/summary.h"

#include <cmath>

#include "base/printable.h"
#include "metrics/metric.h"
#include "training/options/recipe_of.h"
#include "training/options/schedule.h"
#include "training/topk.h"

namespace topgan::training {
namespace {

constexpr size_t kLongestDataName = 80;
constexpr size_t kLongestDescription = 240;  // With its number, a folder's name may have 255 bytes.

// The start of the name, in whole and printable characters.
std::string clipped(const std::string& data_name, size_t most_bytes) {
  std::string name = printable(data_name);
  if (name != data_name) std::ranges::replace(name, '\\', '_');
  size_t length = std::min(name.size(), most_bytes);
  while (length > 0 && (name[length] & 0xC0) == 0x80) --length;
  return name.substr(0, length);
}

std::string describe_data(const Flags& flags, const TrainingSet& set) {
  const networks::ImageSpec& image = set.image_spec();
  const bool mirrored = flags.get<bool>("mirror") || flags.get<bool>("mirrory");
  return concat(
      printable(flags.find<std::string>("data").value_or("the built-in demo set, as no --data was given")),
      ": ", set.size(), image.channels == 1 ? " grey" : " RGB", " pictures of ", image.resolution, "x",
      image.resolution, mirrored ? ", mirror images included" : "",
      image.label_dim > 0 ? concat(", with labels of size ", image.label_dim) : "");
}

std::string describe_batch(const Recipe& recipe, int processes) {
  return concat(recipe.batch, ", or ", recipe.batch / processes, " per process, ", recipe.batch_gpu,
                " at a time, in groups of ", recipe.mbstd_group);
}

std::string describe_saving(const Plan& plan) {
  const Flags flags = plan.settings.flags();
  const Schedule schedule(flags);
  const LoopContext& context = plan.context;
  const auto batch = flags.get<int64_t>("batch");
  const auto whole_batches = [&](int64_t images) {
    return std::max<int64_t>((images + batch - 1) / batch, 1) * batch;
  };
  const int64_t tick_images = whole_batches(schedule.tick_images);
  const auto ticks_until = [&](int64_t interval) {
    return (interval - (context.tick % interval)) % interval;
  };

  // A folder's first tick always ends with a save.
  int64_t ticks = plan.start == Start::kContinueInPlace ? ticks_until(schedule.snapshot_ticks) : 0;
  if (!metrics::parse_metrics(plan.metrics).empty())
    ticks = std::min(ticks, ticks_until(schedule.score_ticks));
  const int64_t this_tick =
      context.tick == 0
          ? batch
          : whole_batches(context.tick_start_images + schedule.tick_images - context.images_seen);
  const double next_kimg = kimg_of(context.images_seen) +
                           std::min(kimg_of(this_tick) + (static_cast<double>(ticks) * kimg_of(tick_images)),
                                    kimg_of(whole_batches(schedule.total_images - context.images_seen)));
  const auto minutes = flags.get<double>("save-minutes");
  return concat(
      "next at ", next_kimg, " kimg", minutes > 0 ? concat(", and at least every ", minutes, " minutes") : "",
      "; a lasting snapshot every ", static_cast<double>(schedule.snapshot_ticks) * kimg_of(tick_images),
      " kimg, and a save at any stop");
}

std::string describe_repeating(const Settings& settings, bool on_gpu) {
  const bool batch_follows_gpus =
      !settings.given.is_given("batch") && settings.given.get<std::string>("cfg") == "auto";
  return concat(batch_follows_gpus ? "a new run with another --gpus needs "
                                   : "the training is the same with any --gpus",
                batch_follows_gpus
                    ? concat("--batch=", settings.flags().get<int64_t>("batch"), " to be the same training")
                    : "",
                on_gpu && !settings.given.get<bool>("deterministic")
                    ? "; a resume is bit-exact only with --deterministic"
                    : "; a resume on the same hardware is bit-exact");
}

std::vector<std::string> describe_risks(const Recipe& recipe, double strength) {
  std::vector<std::string> warnings;
  if (recipe.mbstd_group == 1 && recipe.architecture.discriminator.mbstd_channels > 0) {
    warnings.emplace_back(
        "Warning: in groups of one image the minibatch standard deviation is constant, so the discriminator "
        "can't "
        "see a collapse. If memory allows, use --mbstd-group=4, with a --batch that 4 divides.");
  }
  if (recipe.augment && std::max(strength, recipe.ada ? recipe.ada->p_max : 0) > 1) {
    warnings.emplace_back(
        "Warning: the augmentation strength may pass 1. From 1 on no picture is left as it is, so the "
        "generator "
        "may learn the augmentations too. Keep --initstrength and --p-max at 1 or less.");
  }
  return warnings;
}

std::string describe_augmentation(const Flags& flags, const Recipe& recipe, double strength) {
  if (!recipe.augment) return "none";
  const auto pipe = flags.get<std::string>("augpipe");
  if (!recipe.ada) return concat(pipe, " at a fixed strength of ", strength);
  return concat(pipe, ", with ADA steering from ", strength, " to a target of ", recipe.ada->target);
}

std::string describe_metrics(const std::vector<metrics::Metric>& chosen, const Schedule& schedule) {
  if (chosen.empty()) return "none";
  std::string names;
  for (const metrics::Metric& metric : chosen) names += metric.name + ", ";
  return concat(names, "every ", kimg_of(schedule.tick_images) * static_cast<double>(schedule.score_ticks),
                " kimg and at the end");
}

}  // namespace

std::string folder_description(const Settings& settings, const std::string& data_name, int processes) {
  const Flags& flags = settings.given;
  std::string text;
  for (const char* name : {"cond", "mirror", "mirrory"}) {
    if (flags.get<bool>(name)) text += concat("-", name);
  }
  text += concat("-", flags.get<std::string>("cfg"), processes);
  for (const char* name : {"subset", "gamma", "batch", "topk"}) {
    if (const auto value = flags.value(name)) text += concat("-", name, flag_text(*value));
  }
  if (flags.is_given("resume")) text += settings.fine_tuning ? "-finetune" : "-resume";
  if (const auto name = flags.find<std::string>("name")) text += "-" + *name;
  return clipped(data_name, std::min(kLongestDataName, kLongestDescription - text.size())) + text;
}

bool is_named_after(const std::string& folder_name, const std::string& data_name) {
  constexpr size_t kTellingBytes = 20;
  return folder_name.find("-" + clipped(data_name, kTellingBytes)) != std::string::npos;
}

std::vector<std::string> summarise(const Plan& plan, const TrainingSet& set,
                                   const launch::Placement& placement) {
  const Flags flags = plan.settings.flags();
  const Recipe recipe = recipe_of(plan.settings, placement.processes);
  const networks::GeneratorSpec& generator = recipe.architecture.generator;
  const auto kimg = flags.get<double>("kimg");

  std::vector<std::string> lines = set.notes();
  const auto add = [&](const char* label, const auto&... parts) {
    lines.push_back(concat(formatted("%-14s", label), parts...));
  };
  add("Data:", describe_data(flags, set));
  add("Hardware:", placement.description);
  add("Networks:", "channel base ", generator.blocks.channel_base, ", at most ", generator.blocks.channel_max,
      " channels, mapping depth ", generator.mapping.layers, ", ", precision(flags, placement.gpus > 0));
  add("Batch:", describe_batch(recipe, placement.processes));
  add("Training:", "to ", kimg, " kimg, learning rate ", recipe.learning_rate, ", R1 gamma ", recipe.r1_gamma,
      ", EMA half-life ", recipe.ema_kimg, " kimg");
  add("Augmentation:", describe_augmentation(flags, recipe, plan.context.augment_p.item<double>()));
  if (flags.is_given("topk")) {
    const auto topk = summarise_topk(recipe.topk, recipe.batch, flags.get<double>("topk-epoch-kimg"), kimg);
    add("Top-k:", topk.front());
    lines.insert(lines.end(), topk.begin() + 1, topk.end());
  }
  const std::vector<metrics::Metric> chosen = metrics::parse_metrics(plan.metrics);
  add("Metrics:", describe_metrics(chosen, Schedule(flags)));
  std::ranges::copy(
      metrics::suggest_cheaper(chosen, set.whole(/*mirrored=*/false).size(), placement.gpus > 0),
      std::back_inserter(lines));
  add("Saving:", describe_saving(plan));
  add("Repeating:", describe_repeating(plan.settings, placement.gpus > 0));
  std::ranges::copy(describe_risks(recipe, plan.context.augment_p.item<double>()), std::back_inserter(lines));
  return lines;
}

std::vector<std::string> summarise_topk(const TopkSpec& spec, int64_t batch, double epoch_kimg,
                                        double total_kimg) {
  const int64_t floor = topk_count({.gamma = 0, .min_fraction = spec.min_fraction}, batch, 1);
  if (floor == batch) {
    return {concat("k stays at ", batch),
            concat("Warning: k can't drop with --topk-min=", spec.min_fraction, " and a batch of ", batch,
                   ". Try --topk-min=0.5 and a batch of 2 or more.")};
  }
  const auto kimg_reaching = [&](int64_t k) { return topk_epoch_reaching(spec, batch, k) * epoch_kimg; };
  std::vector<std::string> lines = {
      spec.gamma == 1
          ? concat("k stays at ", batch)
          : formatted("k first drops below %ld at %.5g kimg, and reaches its floor of %ld at %.5g kimg",
                      batch, kimg_reaching(batch - 1), floor, kimg_reaching(floor))};

  const double epochs = total_kimg / epoch_kimg;
  const int64_t last = topk_count(spec, batch, epochs);
  if (4 * (batch - last) <= batch - floor) {
    lines.push_back(
        formatted("Warning: k would hardly drop, being %ld of %ld at the end. Try --topk=%.6g, which "
                  "reaches the floor halfway through.",
                  last, batch, std::pow(spec.min_fraction, 2 / epochs)));
  }
  return lines;
}

}  // namespace topgan::training
