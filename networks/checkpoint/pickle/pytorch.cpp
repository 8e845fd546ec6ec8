// Networks that torch_utils.persistence wrote. Their embedded source code is never looked at.
#include "base/errors.h"
#include "networks/checkpoint/pickle/dialects.h"

namespace topgan::networks::pickled {
namespace {

// A generator of 1024 px has about 70 modules, 4 deep. The limits also end modules that contain themselves.
constexpr int kMaxModules = 1000;
constexpr int kMaxModuleDepth = 16;
constexpr size_t kMaxTensors = 10'000;

bool is_module(const Value& value) { return value.is_call_of("_reconstruct_persistent_obj"); }

class Module {
 public:
  explicit Module(const Value& value) : state_(&state_of(value)) {}

  const Value& state() const { return *state_; }
  Settings attributes() const { return Settings(state_); }
  Settings arguments() const { return Settings(state_->find("_init_kwargs")); }
  bool has(std::string_view child) const { return state_->at("_modules").find(child) != nullptr; }
  Module operator[](std::string_view child) const { return Module(state_->at("_modules").at(child)); }

  int64_t count(std::string_view attribute) const {
    if (const auto value = attributes().count(attribute)) return *value;
    throw UserError("it lacks the setting {}", attribute);
  }

 private:
  static const Value& state_of(const Value& value) {
    if (is_module(value)) return value.argument(0).at("state");
    if (value.kind != Value::Kind::kObject) value.refuse_as("a layer");
    throw UserError("it has a layer of the class {}, which is no part of StyleGAN2", value.full_name());
  }

  const Value* state_;
};

class Collector {
 public:
  Arrays collect(const Module& root) && {
    visit(root, "", 0);
    return std::move(arrays_);
  }

 private:
  void visit(const Module& module, const std::string& prefix, int depth) {
    if (++modules_ > kMaxModules || depth > kMaxModuleDepth) {
      throw UserError("a network of it is past the limit of {} modules, {} deep", kMaxModules,
                      kMaxModuleDepth);
    }
    const bool linear = prefix.ends_with("affine.") || prefix.ends_with("skip.") ||
                        prefix.ends_with("embed.") || prefix.ends_with("out.");
    module.attributes().expect_activation("activation", linear ? "linear" : "lrelu");
    for (const char* table : {"_parameters", "_buffers"}) {
      for (const auto& [name, tensor] : module.state().at(table).entries()) {
        if (++tensors_ > kMaxTensors)
          throw UserError("a network of it is past the limit of {} tensors", kMaxTensors);
        arrays_[fmt::format("{}{}", prefix, name.substr(0, kLongestName))] = io::pickle::array_of(*tensor);
      }
    }
    for (const auto& [name, child] : module.state().at("_modules").entries()) {
      visit(Module(*child), fmt::format("{}{}.", prefix, name.substr(0, kLongestName)), depth + 1);
    }
  }

  Arrays arrays_;
  int modules_ = 0;
  size_t tensors_ = 0;
};

// For a rectangle, img_resolution may be the longer side or the last block's name, so the blocks are counted.
ImageSpec image_of(const Module& network, const Module& pyramid) {
  constexpr int64_t kLastBlock = 1 << 20;
  int64_t resolution = 4;
  while (resolution < kLastBlock && pyramid.has(fmt::format("b{}", 2 * resolution))) resolution *= 2;
  return {resolution, network.count("img_channels"), network.count("c_dim")};
}

// Arguments are stored without their defaults, which differ between repositories. So whatever the layers keep
// as attributes is read from there.
BlocksSpec blocks_of(const Module& pyramid, const Settings& arguments, const Module& any_conv,
                     int64_t resolution) {
  BlocksSpec blocks;
  blocks.topology = pyramid["b4"].attributes().topology(blocks.topology);
  blocks.channel_base = arguments.count("channel_base").value_or(blocks.channel_base);
  blocks.channel_max = arguments.count("channel_max").value_or(blocks.channel_max);
  blocks.conv_clamp = any_conv.attributes().real("conv_clamp");
  for (int64_t r = resolution; r > 4; r /= 2)
    blocks.half_resolutions += pyramid[fmt::format("b{}", r)].count("use_fp16");
  blocks.half_resolutions = arguments.count("num_fp16_res").value_or(blocks.half_resolutions);
  return blocks;
}

MappingSpec mapping_of(const Module& network) {
  const Module mapping = network["mapping"];
  const Settings arguments(network.arguments().find("mapping_kwargs"));
  MappingSpec spec{mapping.count("num_layers"), arguments.count("embed_features"),
                   arguments.count("layer_features")};
  spec.lr_multiplier = arguments.real("lr_multiplier").value_or(spec.lr_multiplier);
  return spec;
}

Network<GeneratorSpec> read_generator(const Value& value) {
  const Module network(value);
  const Module synthesis = network["synthesis"];
  if (synthesis.has("input") && !synthesis.has("b4")) {
    throw UserError(
        "it holds a StyleGAN3 generator, and only StyleGAN2 networks can be read. Of the StyleGAN3 "
        "repository's models, those trained with --cfg=stylegan2 work");
  }
  const Value* nested = network.arguments().find("synthesis_kwargs");
  const ImageSpec image = image_of(network, synthesis);
  const Module first_conv = synthesis["b4"]["conv1"];
  GeneratorSpec spec{
      .z_dim = network.count("z_dim"),
      .w_dim = network.count("w_dim"),
      .mapping = mapping_of(network),
      .blocks = blocks_of(synthesis, nested != nullptr ? Settings(nested) : network.arguments(), first_conv,
                          image.resolution),
      .use_noise = first_conv.count("use_noise") != 0};
  spec.w_avg_beta = network["mapping"].attributes().real("w_avg_beta").value_or(spec.w_avg_beta);
  return {image, spec, module_arrays(value)};
}

Network<DiscriminatorSpec> read_discriminator(const Value& value) {
  const Module network(value);
  const ImageSpec image = image_of(network, network);
  const Module last = network["b4"];
  const DiscriminatorSpec spec{
      .mapping = image.label_dim > 0 ? mapping_of(network) : MappingSpec(),
      .cmap_dim = network.arguments().count("cmap_dim"),
      .blocks = blocks_of(network, network.arguments(), last["conv"], image.resolution),
      .mbstd_channels = last.has("mbstd") ? last["mbstd"].count("num_channels") : 0};
  return {image, spec, module_arrays(value)};
}

std::string_view origin(const Value& generator) {
  const bool newer = Module(generator)["synthesis"].attributes().find("num_fp16_res") != nullptr;
  return newer ? "the StyleGAN3 repository (a StyleGAN2 network)" : "StyleGAN2-ADA for PyTorch";
}

}  // namespace

Arrays module_arrays(const Value& module) { return Collector().collect(Module(module)); }

const Dialect kPyTorch{is_module, origin, read_generator, read_discriminator};

}  // namespace topgan::networks::pickled
