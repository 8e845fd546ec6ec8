#include "inference/projection.h"
#include "io/files.h"
#include "tools/cli/command.h"
#include "tools/cli/sampling.h"

namespace topgan::tools {
namespace {

Command projector_command() {
  return {
      .name = "projector",
      .summary = "Finds the latent whose picture is most like a given one.",
      .example = "--network=model.safetensors --target=photo.jpg --outdir=out",
      .flags = with_generator_flags({
          model_flag("network"),
          {"target", Flag::Path{"FILE"}, "The picture to match; it is cropped to the model's proportions"},
          {"outdir", Flag::Path{"DIR"}, "Where target.png, proj.png, projected_w.npz and proj.mp4 go"},
          {"num-steps", Flag::Integer{.min = 1, .max = 100'000}, "Steps of the search", "1000"},
          {"seed", Flag::Integer{.max = UINT32_MAX}, "Of its random jitter", "303"},
          {"save-video", Flag::Switch{}, "Make a video of the search", "true"},
          {"detector", Flag::Path{"FILE"},
           "Compare with this VGG-16 (default: NVIDIA's, or DINOv2 if that can't be had)"},
          {"dinov2", Flag::Path{"NAME"},
           fmt::format("Compare with DINOv2: a folder, or a name such as {}", networks::kDefaultDinov2)},
      })};
}

inference::PerceptualFeatures open_vgg16(const Flags& flags, at::Device device) {
  constexpr auto kKind = networks::DetectorKind::kVgg16;
  const networks::DetectorSource source{flags.find<std::string>("detector").value_or(""),
                                        cache_dir_of(flags)};
  announce_download(networks::pending_detector(kKind, source));
  networks::Detector detector(networks::fetch_detector(kKind, source, progress_bar()), device);
  std::cout << "Comparing pictures with VGG-16.\n" << std::flush;
  return inference::vgg16_features(std::move(detector));
}

inference::PerceptualFeatures open_dinov2(const std::string& source, at::Device device) {
  announce_download(networks::pending_dinov2(source));
  networks::Dinov2 model(networks::fetch_dinov2(source, progress_bar()), device);
  std::cout << "Comparing pictures with DINOv2.\n" << std::flush;
  return inference::dinov2_features(std::move(model));
}

inference::PerceptualFeatures open_features(const Flags& flags, at::Device device) {
  if (const auto source = flags.find<std::string>("dinov2")) return open_dinov2(*source, device);
  try {
    return open_vgg16(flags, device);
  } catch (const Error& error) {
    if (flags.is_given("detector")) throw;
    std::cout << error.what() << "\nDINOv2 takes the place of VGG-16. To go straight to it, give --dinov2="
              << networks::kDefaultDinov2 << "\n";
    return open_dinov2(networks::kDefaultDinov2, device);
  }
}

int project(const Flags& flags) {
  const std::filesystem::path outdir = flags.get<std::string>("outdir");
  const std::filesystem::path target_file = flags.get<std::string>("target");
  if (flags.is_given("detector") && flags.is_given("dinov2"))
    throw UserError("Give --detector or --dinov2, not both.");
  for (const char* name : {"target.png", "proj.png"}) refuse_replacing_input(outdir / name, target_file);
  const auto [generator, label] = open_generator(flags, "network");
  const inference::Sampler sampler(*generator, {.label = label});
  const io::Image target = inference::read_target(target_file, sampler);
  const inference::PerceptualFeatures features = open_features(flags, generator->compute().device);
  // Before the search, which is long, so that a folder that can't be written costs nothing.
  io::make_folders(outdir);
  io::write_png(outdir / "target.png", target);

  const inference::ProjectionOptions options{flags.get<int64_t>("num-steps"),
                                             static_cast<uint64_t>(flags.get<int64_t>("seed"))};
  const at::Tensor steps = inference::project(sampler, target, features, options, progress_bar());
  const double difference = write_projection(sampler, target, steps[-1], outdir);
  std::cout << "Wrote proj.png and projected_w.npz to " << outdir.string()
            << fmt::format(". The pixels differ from the target's by {:.1f} levels of 255 on average.\n",
                           difference)
            << std::flush;
  if (flags.get<bool>("save-video"))
    std::cout << write_projection_video(sampler, target, steps, outdir, progress_bar());
  return 0;
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  return tools::run_command(tools::projector_command(), argc, argv, tools::project);
}
