#include "metrics/extractor.h"

#include <ATen/ATen.h>

#include "metrics/dinov2.h"

namespace topgan::metrics {
namespace {

constexpr int64_t kPixelSide = 16;

at::Tensor channels_first(const at::Tensor& pixels, at::Device device) {
  return pixels.to(device).permute({0, 3, 1, 2});
}

DetectorKind detector_of(Features features) {
  const bool is_vgg = features == Features::kVgg16 || features == Features::kLpips;
  return is_vgg ? DetectorKind::kVgg16 : DetectorKind::kInception;
}

Extractor open_pixels(at::Device device) {
  const auto rows = [device](const at::Tensor& pixels) {
    const at::Tensor images = channels_first(pixels, device).to(at::kFloat);
    return at::avg_pool2d(images, std::max<int64_t>(images.size(2) / kPixelSide, 1))
               .flatten(1)
               .to(at::kDouble) /
           255;
  };
  return {rows, "pixels"};
}

Extractor open_dinov2(const std::filesystem::path& folder, at::Device device) {
  const auto model = std::make_shared<const Dinov2>(folder, device);
  return {[model](const at::Tensor& pixels) { return model->features(pixels); }, model->identity()};
}

Extractor open_detector(Features features, const std::filesystem::path& file, at::Device device) {
  const auto detector = std::make_shared<const Detector>(file, device);
  const auto rows = [=](const at::Tensor& pictures) {
    if (features == Features::kLpips) return detector->lpips(pictures);
    const at::Tensor images = channels_first(pictures, device);
    return features == Features::kClasses ? detector->probabilities(images) : detector->features(images);
  };
  Extractor extractor{rows, detector->identity()};
  const bool is_inception = detector->has_signature_of(DetectorKind::kInception);
  const bool wants_inception = detector_of(features) == DetectorKind::kInception;
  if (is_inception != wants_inception && is_inception != detector->has_signature_of(DetectorKind::kVgg16)) {
    extractor.doubt = concat(file.string(), " has the arguments of ", is_inception ? "Inception" : "VGG-16",
                             ", where published scores use ", wants_inception ? "Inception" : "VGG-16",
                             ". --detector can name a folder with both.");
  }
  return extractor;
}

}  // namespace

Flag detector_flag() {
  return {"detector", Flag::Path{"FILE"},
          "A TorchScript detector, its URL, or a folder with NVIDIA's two (default: download those)"};
}

Flag dinov2_flag() {
  return {"dinov2", Flag::Path{"MODEL"}, "A DINOv2 model's folder, or its name on the Hugging Face hub",
          kDefaultDinov2};
}

Sources::Sources(const Flags& flags)
    : detector{flags.find<std::string>("detector").value_or(""),
               flags.find<std::string>("cache-dir").value_or("")},
      dinov2(flags.get<std::string>("dinov2")) {}

Extractor open_extractor(Features features, const Sources& sources, at::Device device,
                         const io::Progress& progress) {
  if (features == Features::kPixels) return open_pixels(device);
  if (features == Features::kDinov2) return open_dinov2(fetch_dinov2(sources.dinov2, progress), device);
  return open_detector(features, fetch_detector(detector_of(features), sources.detector, progress), device);
}

std::optional<std::string> pending_download(Features features, const Sources& sources) {
  if (features == Features::kPixels) return std::nullopt;
  if (features == Features::kDinov2) return pending_dinov2(sources.dinov2);
  return pending_detector(detector_of(features), sources.detector);
}

}  // namespace topgan::metrics
