#include "networks/pretrained/dinov2.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include "io/files.h"
#include "io/hash.h"
#include "io/hub.h"
#include "io/json.h"
#include "networks/pretrained/transformer.h"

namespace topgan::networks {
namespace {

namespace fs = std::filesystem;

constexpr auto kConfigFile = "config.json";
constexpr auto kProcessorFile = "preprocessor_config.json";
constexpr auto kWeightsFile = "model.safetensors";
constexpr int64_t kLargestInputSide = 4096;

io::HubModel on_hub(const std::string& name) { return {name, {kConfigFile, kProcessorFile, kWeightsFile}}; }

bool is_folder(const std::string& source) {
  std::error_code absent;
  return fs::is_directory(source, absent);
}

nlohmann::json read_settings(const fs::path& file) {
  return io::parse_json(io::read_file(file), file.string());
}

TransformerSpec transformer_spec(const nlohmann::json& config) {
  if (config.at("model_type") != "dinov2" || config.value("hidden_act", "gelu") != "gelu") {
    throw UserError("its {} describes another kind of model, {}.", kConfigFile,
                    config.at("model_type").dump());
  }
  return {.width = config.at("hidden_size"),
          .depth = config.at("num_hidden_layers"),
          .heads = config.at("num_attention_heads"),
          .patch = config.at("patch_size"),
          .epsilon = config.at("layer_norm_eps"),
          .is_gated = config.value("use_swiglu_ffn", false)};
}

}  // namespace

struct Dinov2::Processor {
  Processor(const nlohmann::json& config, int64_t patch, at::Device device)
      : resized(config.at("size").at("shortest_edge")), cropped(config.at("crop_size").at("height")) {
    if (cropped < patch || cropped > resized || resized > kLargestInputSide) {
      throw UserError("its crop must be from a patch to the resized picture, of at most {} pixels.",
                      kLargestInputSide);
    }
    const auto per_channel = [&](const char* name) {
      return at::tensor(config.at(name).get<std::vector<float>>()).view({3, 1, 1}).to(device);
    };
    mean = per_channel("image_mean");
    deviation = per_channel("image_std");
  }

  // From [0, 1]. Grey becomes three channels here.
  at::Tensor normalise(const at::Tensor& images) const { return (images - mean) / deviation; }

  int64_t resized;
  int64_t cropped;
  at::Tensor mean;
  at::Tensor deviation;
};

struct Dinov2::Parts {
  Parts(const fs::path& model_folder, at::Device device)
      : folder(model_folder),
        spec(transformer_spec(read_settings(folder / kConfigFile))),
        processor(read_settings(folder / kProcessorFile), spec.patch, device),
        transformer(spec, io::read_safetensors(folder / kWeightsFile), device) {}

  fs::path folder;
  TransformerSpec spec;
  Processor processor;
  Transformer transformer;
};

fs::path fetch_dinov2(const std::string& source, const io::Progress& progress) {
  if (is_folder(source)) return source;
  if (!io::is_hub_name(source)) {
    throw UserError(
        "The DINOv2 model \"{}\" is neither a folder nor a name on the Hugging Face hub, such as {}.", source,
        kDefaultDinov2);
  }
  try {
    return io::download_hub_model(on_hub(source), progress);
  } catch (const Error& error) {
    rethrow_as(error, "{}\nCheck the name, or give --dinov2 a folder with the model's {}.", error.what(),
               join(on_hub(source).files, ", "));
  }
}

std::optional<std::string> pending_dinov2(const std::string& source) {
  if (is_folder(source) || !io::is_hub_name(source) || io::find_hub_model(on_hub(source))) return {};
  return source;
}

Dinov2::Dinov2(const fs::path& folder, at::Device device) {
  const auto refusal = [&](const std::string& reason) {
    return fmt::format("{} is not a usable DINOv2 model: {}\nIt needs the files {} of {} or a larger one.",
                       folder.string(), reason, join(on_hub({}).files, ", "), kDefaultDinov2);
  };
  try {
    parts_ = std::make_unique<Parts>(folder, device);
  } catch (const Error& error) {
    rethrow_as(error, "{}", refusal(error.what()));
  } catch (const nlohmann::json::exception& error) {
    throw UserError(refusal(fmt::format("a setting is missing or wrong ({}).", error.what())));
  }
}

Dinov2::Dinov2(Dinov2&&) noexcept = default;
Dinov2::~Dinov2() = default;

at::Tensor Dinov2::features(const at::Tensor& pixels) const {
  const Processor& processor = parts_->processor;
  // In bytes, as the image processor does: it rounds and clips between the two passes of the filter.
  const at::Tensor resized =
      at::_upsample_bicubic2d_aa(pixels.permute({0, 3, 1, 2}), {processor.resized, processor.resized}, false);
  const int64_t margin = (processor.resized - processor.cropped) / 2;
  const at::Tensor crop = resized.narrow(2, margin, processor.cropped).narrow(3, margin, processor.cropped);
  const at::Tensor images = crop.to(processor.mean.device()).to(at::kFloat) / 255;
  return parts_->transformer.class_token(processor.normalise(images));
}

std::vector<at::Tensor> Dinov2::patch_tokens(const at::Tensor& images, const std::vector<int64_t>& layers,
                                             int64_t patches) const {
  const int64_t side = patches * parts_->spec.patch;
  const at::Tensor resized = at::_upsample_bicubic2d_aa(images.to(at::kFloat), {side, side}, false);
  return parts_->transformer.patch_tokens(parts_->processor.normalise((resized + 1) / 2), layers);
}

int64_t Dinov2::depth() const { return parts_->spec.depth; }

std::string Dinov2::identity() const {
  io::Hasher hasher;
  for (const std::string& file : on_hub({}).files)
    hasher.add(io::MappedFile(parts_->folder / file).contents());
  return hasher.digest().hex();
}

}  // namespace topgan::networks
