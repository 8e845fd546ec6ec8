// Networks that dnnlib.tflib wrote, under the names and in the layouts that they have here.
#include <algorithm>
#include <charconv>

#include "base/errors.h"
#include "networks/checkpoint/pickle/dialects.h"

namespace topgan::networks::pickled {
namespace {

// Whole parts of a variable's path.
const std::map<std::string_view, std::string_view> kRenamed{{"dlatent_avg", "mapping.w_avg"},
                                                            {"Const", ""},
                                                            {"Conv0_up", "conv0"},
                                                            {"Conv0", "conv0"},
                                                            {"Conv1_down", "conv1"},
                                                            {"Conv1", "conv1"},
                                                            {"Skip", "skip"},
                                                            {"ToRGB", "torgb"},
                                                            {"FromRGB", "fromrgb"},
                                                            {"Output", "b4.out"},
                                                            {"mod_weight", "affine.weight"},
                                                            {"mod_bias", "affine.bias"}};

// The number in a part such as "Dense3" or "16x16", after `prefix`.
std::optional<int> number_after(std::string_view part, std::string_view prefix) {
  int number = 0;
  if (!part.starts_with(prefix) ||
      std::from_chars(part.data() + prefix.size(), part.data() + part.size(), number).ec != std::errc())
    return {};
  return number;
}

enum class Role : uint8_t { kGenerator, kDiscriminator };

std::string rename_part(std::string_view part, Role role) {
  const bool generator = role == Role::kGenerator;
  if (const auto found = kRenamed.find(part); found != kRenamed.end()) return std::string(found->second);
  if (part == "Conv") return generator ? "conv1" : "conv";
  if (part == "LabelEmbed") return generator ? "embed" : "mapping.embed";
  if (const auto resolution = number_after(part, "")) return fmt::format("b{}", *resolution);
  if (const auto layer = number_after(part, "Dense")) return generator ? fmt::format("fc{}", *layer) : "fc";
  if (const auto layer = number_after(part, "Mapping")) return fmt::format("mapping.fc{}", *layer);
  // The noise of the style layer that reads this row of ws.
  if (const auto row = number_after(part, "noise"); row && *row >= 0 && *row < 64) {
    return fmt::format("b{}.conv{}.noise_const", int64_t{4} << ((*row + 1) / 2), (*row + 1) % 2);
  }
  return std::string(part);
}

std::string rename(std::string_view path, Role role) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    if (std::string part = rename_part(path.substr(start, end - start), role); !part.empty())
      parts.push_back(std::move(part));
    start = end + 1;
  }
  return join(parts, ".");
}

Array relaid(const std::string& name, const Array& array, Role role) {
  if (name.ends_with(".noise_const")) return array.without_leading_axis().without_leading_axis();
  if (name.ends_with(".const")) return array.without_leading_axis();
  if (!name.ends_with(".weight")) return array;
  if (array.shape.size() == 2) return array.permuted({1, 0});
  const Array kernel = array.permuted({3, 2, 0, 1});
  const bool upsamples =
      role == Role::kGenerator && (name.ends_with(".conv0.weight") || name.ends_with(".skip.weight"));
  return upsamples ? kernel.reversed(2).reversed(3) : kernel;
}

void collect(const Value& network, const std::string& prefix, Role role, Arrays& arrays) {
  constexpr size_t kMaxVariables = 10'000;
  const auto& variables = network.object_state().at("variables").as_sequence();
  if (variables.size() > kMaxVariables)
    throw UserError("a network of it is past the limit of {} tensors", kMaxVariables);
  for (const Value* variable : variables) {
    const std::string_view path = variable->at(0).as_string().substr(0, kLongestName);
    if (path == "lod") continue;
    if (path.find("_lod") != std::string_view::npos) {
      throw UserError("it was trained with progressive growing (config-a to config-d), which cannot be read");
    }
    const std::string name = rename(fmt::format("{}{}", prefix, path), role);
    arrays[name] = relaid(name, io::pickle::array_of(variable->at(1)), role);
  }
}

Settings settings_of(const Value& network) {
  const Value& state = network.object_state();
  if (const int64_t version = state.at("version").as_integer(); version < 4) {
    throw UserError(
        "it is a TensorFlow pickle of version {}, as the first StyleGAN wrote; only StyleGAN2's can be read",
        version);
  }
  const Settings settings(&state.at("static_kwargs"));
  settings.expect_activation("nonlinearity", "lrelu");
  settings.expect_activation("mapping_nonlinearity", "lrelu");
  const Value* taps = settings.find("resample_kernel");
  if (taps != nullptr && !std::ranges::equal(taps->as_sequence(), kResampleTaps, {},
                                             [](const Value* tap) { return io::pickle::number_of(*tap); })) {
    throw UserError("it resamples with another filter than StyleGAN2's");
  }
  return settings;
}

ImageSpec image_of(const Settings& settings) {
  return {settings.count("resolution").value_or(1024), settings.count("num_channels").value_or(3),
          settings.count("label_size").value_or(0)};
}

BlocksSpec blocks_of(const Settings& settings, Topology fallback) {
  return {.topology = settings.topology(fallback),
          .channel_base = 2 * settings.count("fmap_base").value_or(16384),
          .channel_max = settings.count("fmap_max").value_or(512),
          .half_resolutions = settings.count("num_fp16_res").value_or(0),
          .conv_clamp = settings.real("conv_clamp")};
}

Network<GeneratorSpec> read_generator(const Value& value) {
  const Settings settings = settings_of(value);
  Network<GeneratorSpec> network{image_of(settings),
                                 {.z_dim = settings.count("latent_size").value_or(512),
                                  .w_dim = settings.count("dlatent_size").value_or(512),
                                  .mapping = {.layers = settings.count("mapping_layers").value_or(8),
                                              .embed_features = settings.count("label_fmaps"),
                                              .layer_features = settings.count("mapping_fmaps"),
                                              .lr_multiplier = settings.real("mapping_lrmul").value_or(0.01)},
                                  .blocks = blocks_of(settings, Topology::kSkip),
                                  .use_noise = settings.count("use_noise").value_or(1) != 0,
                                  .w_avg_beta = settings.real("w_avg_beta").value_or(0.995)}};
  collect(value, "", Role::kGenerator, network.arrays);
  for (const char* part : {"mapping", "synthesis"}) {
    collect(value.object_state().at("components").at(part), fmt::format("{}/", part), Role::kGenerator,
            network.arrays);
  }
  return network;
}

Network<DiscriminatorSpec> read_discriminator(const Value& value) {
  const Settings settings = settings_of(value);
  Network<DiscriminatorSpec> network{image_of(settings),
                                     {.blocks = blocks_of(settings, Topology::kResnet),
                                      .mbstd_channels = settings.count("mbstd_num_features").value_or(1)}};
  if (network.image.label_dim > 0) {
    const std::optional<int64_t> width = settings.count("mapping_fmaps");
    network.spec.cmap_dim = width;
    network.spec.mapping = {settings.count("mapping_layers").value_or(0), width, width,
                            settings.real("mapping_lrmul").value_or(0.1)};
  }
  collect(value, "", Role::kDiscriminator, network.arrays);
  return network;
}

}  // namespace

const Dialect kTensorFlow{[](const Value& value) { return value.is_call_of("Network"); },
                          [](const Value&) -> std::string_view { return "StyleGAN2 for TensorFlow"; },
                          read_generator, read_discriminator};

}  // namespace topgan::networks::pickled
