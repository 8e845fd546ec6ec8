#include "job/summary.h"

#include <cmath>
#include <ranges>

#include "base/printable.h"
#include "job/options/default_recipe.h"
#include "metrics/metric.h"
#include "training/losses/topk.h"
#include "training/schedule.h"

namespace topgan::job {
namespace {

std::string describe_data(const Flags& flags, const data::TrainingSet& set) {
  const ImageSpec& image = set.image_spec();
  const bool mirrored = flags[kFlag.mirror] || flags[kFlag.mirrory];
  return fmt::format("{}: {} {} pictures of {}{}{}{}",
                     printable(flags[kFlag.data].value_or("the built-in demo set, as no --data was given")),
                     set.size(), channels_name(image.channels), image.size.text(),
                     image.is_alpha_data ? ", alpha is data" : "", mirrored ? ", mirror images included" : "",
                     image.label_dim > 0 ? fmt::format(", with labels of size {}", image.label_dim) : "");
}

// "0 daisy (100), 1 roses (98)", for the first few.
std::string describe_classes(const std::map<int64_t, int64_t>& counts, const data::TrainingSet& set) {
  constexpr size_t kShown = 30;
  std::vector<std::string> parts;
  for (const auto& [index, count] : counts | std::views::take(kShown)) {
    const std::string name = set.class_names().empty() ? "" : " " + printable(set.class_names()[index]);
    parts.push_back(fmt::format("{}{} ({})", index, name, count));
  }
  if (counts.size() > kShown) parts.push_back(fmt::format("{} more", counts.size() - kShown));
  if (const int64_t empty = set.image_spec().label_dim - std::ssize(counts); empty > 0)
    parts.push_back(fmt::format("and {} without a picture", empty));
  return join(parts, ", ");
}

std::string describe_precision(const Flags& flags, const launch::Placement& placement) {
  std::string name = precision(flags, placement.gpus > 0);
  if (placement.gpus == 0) return name;
  if (!placement.gpu.has_tf32) return name + "; this GPU has no TF32";
  return name + (flags[kFlag.allow_tf32] ? ", with TF32 in the float32 layers" : ", without TF32");
}

std::string describe_batch(const training::Hyperparameters& hparams, int processes) {
  const int64_t most = hparams.split(processes).largest_share();
  const bool is_even = most * processes == hparams.batch;
  return fmt::format("{}, or {}{} per process, in micro-batches of {}, with minibatch-stddev groups of {}",
                     hparams.batch, is_even ? "" : fmt::format("{} or ", most - hparams.mbstd_group), most,
                     hparams.batch_gpu, hparams.mbstd_group);
}

std::string describe_vision_aid(const Flags& flags, const training::Hyperparameters& hparams) {
  std::string text = "a second discriminator on " + printable(flags[kFlag.dinov2]);
  if (hparams.vision_interval > 1) text += fmt::format(", every {} iterations", hparams.vision_interval);
  if (hparams.vision_warmup_kimg > 0)
    text += fmt::format(", fading in over {:g} kimg", hparams.vision_warmup_kimg);
  return text;
}

std::string describe_learning_rates(const training::Hyperparameters& hparams) {
  if (hparams.g_learning_rate == hparams.d_learning_rate) return fmt::format("{:g}", hparams.g_learning_rate);
  return fmt::format("{:g} for G and {:g} for D", hparams.g_learning_rate, hparams.d_learning_rate);
}

std::string describe_saving(const Plan& plan) {
  const Flags flags = plan.settings.flags();
  const training::Schedule schedule = schedule_of(flags);
  const training::LoopContext& context = plan.context;
  const auto batch = flags[kFlag.batch];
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
  const double next_kimg =
      training::kimg_of(context.images_seen) +
      std::min(training::kimg_of(this_tick) + (static_cast<double>(ticks) * training::kimg_of(tick_images)),
               training::kimg_of(whole_batches(schedule.total_images - context.images_seen)));
  const auto minutes = flags[kFlag.save_minutes];
  return fmt::format(
      "a checkpoint at any stop, the next at {:.10g} kimg{}; a permanent snapshot every {:.10g} kimg",
      next_kimg, minutes > 0 ? fmt::format(", and at least every {} minutes", minutes) : "",
      static_cast<double>(schedule.snapshot_ticks) * training::kimg_of(tick_images));
}

std::string describe_repeating(const Settings& settings, bool on_gpu) {
  const bool batch_follows_gpus = !settings.given.is_given(kFlag.batch) && settings.given[kFlag.data] &&
                                  settings.given.is_given(kFlag.preset) &&
                                  settings.given[kFlag.preset] == "auto";
  return fmt::format(
      "{}{}{}",
      batch_follows_gpus ? "a new run with another --gpus needs "
                         : "the training is the same with any --gpus",
      batch_follows_gpus ? fmt::format("--batch={} to give the same training", settings.flags()[kFlag.batch])
                         : "",
      on_gpu && !settings.given[kFlag.deterministic] ? "; a resume is bit-exact only with --deterministic"
                                                     : "; a resume on the same hardware is bit-exact");
}

Messages describe_risks(const training::Hyperparameters& hparams, double strength) {
  Messages warnings;
  if (hparams.mbstd_group == 1 && hparams.architecture.discriminator.mbstd_channels > 0) {
    warnings.push_back(warning(
        "in groups of one image the minibatch standard deviation is constant, so the discriminator can't see "
        "a collapse. If memory allows, use --mbstd-group=4, with a --batch that 4 divides."));
  }
  if (hparams.augment && std::max(strength, hparams.ada ? hparams.ada->p_max : 0) > 1) {
    warnings.push_back(
        warning("the augmentation strength may exceed 1. Then every picture is changed, so the "
                "generator may learn the augmentations too. Keep --initstrength and --p-max at 1 or less."));
  }
  return warnings;
}

std::string describe_augmentation(const Flags& flags, const training::Hyperparameters& hparams,
                                  double strength) {
  if (!hparams.augment) return "none";
  const std::string& pipe = flags[kFlag.augment_pipeline];
  if (!hparams.ada) return fmt::format("{} at a fixed strength of {}", pipe, strength);
  return fmt::format("{}, with ADA: initial strength {:g}, target r_t {}", pipe, strength,
                     hparams.ada->target);
}

std::string describe_recipe(const Settings& settings) {
  const std::string name = settings.flags()[kFlag.preset];
  return name == kLimitedDataPreset ? name + ", topgan's own for few and small pictures"
                                    : name + ", the published one";
}

std::string describe_metrics(const std::vector<metrics::Metric>& chosen, const training::Schedule& schedule) {
  if (chosen.empty()) return "none";
  std::string names;
  for (const metrics::Metric& metric : chosen) names += metric.name + ", ";
  return fmt::format("{}every {:.10g} kimg and at the end", names,
                     training::kimg_of(schedule.tick_images) * static_cast<double>(schedule.score_ticks));
}

Messages topk_lines(const Flags& flags, const training::Hyperparameters& hparams) {
  return summarise_topk(hparams.topk, hparams.batch, flags[kFlag.topk_epoch_kimg], flags[kFlag.total_kimg]);
}

}  // namespace

Messages summarise(const Plan& plan, const data::TrainingSet& set, const launch::Placement& placement) {
  const Flags flags = plan.settings.flags();
  const training::Hyperparameters hparams = plan.hyperparameters(placement.processes);
  const networks::GeneratorSpec& generator = hparams.architecture.generator;

  Messages lines = set.notes();
  const auto add = [&](const char* label, const std::string& text) {
    lines.push_back(note("{:<14}{}", label, text));
  };
  add("Data:", describe_data(flags, set));
  if (const auto counts = set.class_counts(); !counts.empty()) add("Classes:", describe_classes(counts, set));
  add("Hardware:", placement.description);
  if (has_default_recipe(plan.settings)) add("Recipe:", describe_recipe(plan.settings));
  add("Networks:", fmt::format("{}, channel base {}, at most {} channels, mapping depth {}, {}",
                               networks::name_of(hparams.architecture.synthesis),
                               generator.convolutions.channel_base, generator.convolutions.channel_max,
                               generator.mapping.layers, describe_precision(flags, placement)));
  add("Batch:", describe_batch(hparams, placement.processes));
  add("Training:",
      fmt::format("to {} kimg, {} loss, learning rate {}, R1{} gamma {:g}, EMA half-life {:g} kimg",
                  flags[kFlag.total_kimg], flag_text(flags.value(kFlag.loss).value()),
                  describe_learning_rates(hparams), hparams.has_r2 ? " and R2" : "", hparams.r1_gamma,
                  hparams.ema_kimg));
  if (flags[kFlag.vision_aided]) add("Vision-aided:", describe_vision_aid(flags, hparams));
  if (hparams.blur.sigma > 0)
    add("Blur:", fmt::format("of {:g} pixels at first, and none from {:g} kimg", hparams.blur.sigma,
                             hparams.blur.kimg));
  add("Augmentation:", describe_augmentation(flags, hparams, plan.context.augment_p.item<double>()));
  if (flags[kFlag.topk_gamma]) {
    const std::string selection = flag_text(flags.value(kFlag.topk_selection).value());
    add("Top-k:",
        topk_lines(flags, hparams).front().text +
            (flags.is_default(kFlag.topk_selection) ? "" : "; G learns from the " + selection + " k"));
  }
  add("Metrics:", describe_metrics(metrics::parse_metrics(plan.metrics), schedule_of(flags)));
  add("Saving:", describe_saving(plan));
  add("Repeating:", describe_repeating(plan.settings, placement.gpus > 0));
  return lines;
}

Messages advise(const Plan& plan, const data::TrainingSet& set, const launch::Placement& placement) {
  const Flags flags = plan.settings.flags();
  const training::Hyperparameters hparams = plan.hyperparameters(placement.processes);
  Messages lines;
  if (flags[kFlag.topk_gamma]) {
    lines = topk_lines(flags, hparams);
    lines.erase(lines.begin());
  }
  append(lines, metrics::suggest_cheaper(metrics::parse_metrics(plan.metrics),
                                         set.whole(/*mirrored=*/false).size(), placement.gpus > 0));
  if (const auto& line = set.size_suggestion(); line && !plan.continues() && !flags[kFlag.resolution])
    lines.push_back({.text = *line});
  if (!plan.continues() && placement.gpus == 0 && has_default_recipe(plan.settings))
    lines.push_back(
        note("On a CPU, the default size, width and length make a run of about a night. --cfg=auto has the "
             "published ones."));
  append(lines, describe_risks(hparams, plan.context.augment_p.item<double>()));
  return lines;
}

Messages summarise_topk(const training::TopkSpec& spec, int64_t batch, double epoch_kimg, double total_kimg) {
  const int64_t floor = training::topk_count({.gamma = 0, .min_fraction = spec.min_fraction}, batch, 1);
  if (floor == batch) {
    return {note("k stays at {}", batch),
            warning("k can't drop with --topk-min={} and a batch of {}. Try --topk-min=0.5 and "
                    "a batch of 2 or more.",
                    spec.min_fraction, batch)};
  }
  const auto kimg_reaching = [&](int64_t k) {
    return training::topk_epoch_reaching(spec, batch, k) * epoch_kimg;
  };
  Messages lines = {
      spec.gamma == 1
          ? note("k stays at {}", batch)
          : note("k first drops below {} at {:.5g} kimg, and reaches its floor of {} at {:.5g} kimg", batch,
                 kimg_reaching(batch - 1), floor, kimg_reaching(floor))};

  const double epochs = total_kimg / epoch_kimg;
  const int64_t last = training::topk_count(spec, batch, epochs);
  if (4 * (batch - last) <= batch - floor) {
    lines.push_back(
        warning("k would hardly drop: it would be {} of {} at the end. Try --topk={:.6g}, which "
                "reaches the floor halfway through.",
                last, batch, std::pow(spec.min_fraction, 2 / epochs)));
  }
  return lines;
}

}  // namespace topgan::job
