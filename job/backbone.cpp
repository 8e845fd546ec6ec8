#include "job/backbone.h"

#include "job/options/default_recipe.h"
#include "metrics/sharded_work.h"

namespace topgan::job {
namespace {

using networks::Dinov2;

void check_same_backbone(const Dinov2& backbone, const std::string& source, const Settings& settings) {
  if (backbone.identity() == settings.backbone_checksum) return;
  throw UserError(
      "{} is not the DINOv2 model that this run's second discriminator was trained on. Give that one with "
      "--dinov2, or start a new run from the weights with --resume-mode=finetune.",
      source);
}

// Only the default recipe asks for it, and no training depends on it yet.
bool is_optional(const Plan& plan) {
  const std::initializer_list<std::string_view> wishes = {
      kFlag.preset, kFlag.vision_aided, kFlag.vision_interval, kFlag.vision_warmup_kimg, kFlag.dinov2};
  return !plan.continues() && std::ranges::none_of(wishes, [&](std::string_view name) {
    return plan.settings.given.is_given(name);
  });
}

}  // namespace

void prepare_backbone(Plan& plan, bool may_download, Console& console) {
  Settings& settings = plan.settings;
  const Flags flags = settings.flags();
  if (!flags[kFlag.vision_aided]) return settings.backbone_checksum.clear();
  if (const auto name = Dinov2::family().pending(flags[kFlag.dinov2])) {
    if (!may_download)
      return console.say(
          note("--vision-aided needs {}, which is not in the cache. Add --download to fetch it in a dry run.",
               *name));
    console.say(note("Downloading {}", *name));
  }
  try {
    const Dinov2 backbone(Dinov2::family().fetch(flags[kFlag.dinov2], console.progress()), at::kCPU);
    if (settings.backbone_checksum.empty()) settings.backbone_checksum = backbone.identity();
    check_same_backbone(backbone, flags[kFlag.dinov2], settings);
    plan.gpu.backbone_bytes = backbone.weight_bytes();
    plan.gpu.backbone_width = backbone.width();
  } catch (const Error& error) {
    if (!is_optional(plan))
      rethrow_as(error,
                 "The network for --vision-aided is unavailable. {}\n--vision-aided=0 trains without it.",
                 error.what());
    go_without_heads(settings);
    console.say(
        warning("{}\nWithout DINOv2, this run takes its recipe with --vision-aided=0 instead, also when it "
                "is continued.",
                error.what()));
  }
}

std::shared_ptr<const Dinov2> open_backbone(const Settings& settings, const std::string& source,
                                            launch::Communicator& communicator, at::Device device) {
  if (!settings.flags()[kFlag.vision_aided]) return nullptr;
  std::shared_ptr<const Dinov2> backbone;
  metrics::ShardedWork(communicator, at::kCPU).attempt([&] {
    backbone = std::make_shared<const Dinov2>(Dinov2::family().fetch(source), device);
    check_same_backbone(*backbone, source, settings);
  });
  return backbone;
}

}  // namespace topgan::job
