#include <gmock/gmock.h>

#include "io/files.h"
#include "io/image.h"
#include "networks/pretrained/detector.h"
#include "networks/pretrained/dinov2.h"
#include "networks/pretrained/resize.h"
#include "networks/pretrained/resnet.h"
#include "tests/metrics/python_reference.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/support/hub.h"
#include "tests/support/io_helpers.h"
#include "tests/support/tensors.h"

namespace topgan::networks {
namespace {

using testing::is_close;
using testing::Refuses;

// Noise that is enlarged and shrunk, in colour and grey, and a real picture.
NamedTensors test_pictures() {
  at::manual_seed(1);
  io::Image demo = io::read_image(testing::source_path("docs/demo.png"));
  const at::Tensor whole =
      at::from_blob(demo.pixels.data(), {1, demo.height, demo.width, demo.channels}, at::kByte);
  return {{"grey", at::randint(256, {2, 32, 32, 1}, at::kByte)},
          {"large", at::randint(256, {1, 512, 512, 3}, at::kByte)},
          {"demo", whole.narrow(1, 0, 128).narrow(2, 0, 128).clone(at::MemoryFormat::Contiguous)}};
}

void expect_as_in_transformers(const Dinov2& model, const NamedTensors& expected, int64_t patches) {
  for (const auto& [name, pixels] : test_pictures()) {
    SCOPED_TRACE(name);
    const auto error = (model.features(pixels) - expected.at(name)).abs().max().item<double>();
    std::cout << name << ": the features differ by at most " << error << "\n";
    EXPECT_LT(error, 1e-3);
    EXPECT_TRUE(is_close(model.patch_tokens(expected.at(name + ".images"), {3, 2}, patches)[1],
                         expected.at(name + ".layer2"), 1e-4));
  }
}

TEST(Dinov2Model, MatchesTransformersOnTheHubsWeights) {
  std::filesystem::path folder;
  try {
    folder = Dinov2::family().fetch(Dinov2::family().default_source);
  } catch (const Error& error) {
    ASSERT_TRUE(testing::is_hub_absent()) << "The hub answers, but: " << error.what();
    GTEST_SKIP() << error.what();
  }
  // Python is offline, and given the name: it must find what was downloaded here.
  expect_as_in_transformers(
      {folder, at::kCPU},
      testing::python_reference("dinov2", test_pictures(), {Dinov2::family().default_source}), 16);
}

TEST(Dinov2Model, MatchesTransformersOnTheGiantModelsDesign) {
  const testing::ScratchFolder folder;
  const auto expected = testing::python_reference("gated_dinov2", test_pictures(), {folder.path()});
  expect_as_in_transformers({folder.path(), at::kCPU}, expected, 4);
}

void expect_as_in_torchvision(const std::filesystem::path& folder) {
  const NamedTensors expected = testing::python_reference("resnet", test_pictures(), {folder});
  const ResNet model(folder, at::kCPU);
  for (const auto& [name, pixels] : test_pictures())
    EXPECT_TRUE(is_close(model.features(pixels.permute({0, 3, 1, 2})), expected.at(name), 1e-4)) << name;
}

TEST(BicubicResize, MatchesLibTorchForAnySizes) {
  at::manual_seed(1);
  for (int trial = 0; trial < 40; ++trial) {
    const auto some = [](int64_t most) { return at::randint(1, most + 1, {}).item<int64_t>(); };
    const at::Tensor pictures = at::randint(256, {some(3), some(3), some(90), some(90)}, at::kByte);
    const int64_t side = 1 + some(50);
    EXPECT_TRUE(is_close(BicubicResize(pictures, side)(pictures),
                         at::_upsample_bicubic2d_aa(pictures.to(at::kDouble), {side, side}, false), 1e-6))
        << pictures.sizes() << " to " << side;
  }
}

TEST(ResNetModel, MatchesTorchvisionOnTheHubsWeights) {
  std::filesystem::path folder;
  try {
    folder = ResNet::family().fetch(ResNet::family().default_source);
  } catch (const Error& error) {
    ASSERT_TRUE(testing::is_hub_absent()) << "The hub answers, but: " << error.what();
    GTEST_SKIP() << error.what();
  }
  expect_as_in_torchvision(folder);
}

TEST(ResNetModel, MatchesTorchvisionWithBottlenecks) {
  expect_as_in_torchvision(testing::ScratchFolder().path());
}

TEST(ResNetModel, RefusesAFolderWithAnotherModel) {
  const testing::ScratchFolder folder;
  testing::write_tiny_resnet(folder.path());
  auto config = nlohmann::json::parse(io::read_file(folder / "config.json"));
  for (const auto& [name, message] :
       {std::pair("vit_small", "not resnet18"), std::pair("resnet34", "no weight layer1.2.")}) {
    config["architecture"] = name;
    io::write_file(folder / "config.json", config.dump());
    EXPECT_THAT([&] { ResNet(folder.path(), at::kCPU); }, Refuses(message));
  }
}

// The gradient along itself, against a central difference.
void expect_true_gradient(const std::function<at::Tensor(const at::Tensor&)>& rows,
                          const at::Tensor& at_images, double step) {
  const auto loss = [&](const at::Tensor& images) { return rows(images).to(at::kDouble).square().sum(); };
  const at::Tensor images = at_images.clone().requires_grad_();
  const at::Tensor gradient = torch::autograd::grad({loss(images)}, {images})[0];
  const at::Tensor move = gradient * step / gradient.norm();
  EXPECT_TRUE(
      is_close(gradient.norm(), (loss(at_images + move) - loss(at_images - move)) / (2 * step), 1e-2));
}

TEST(Dinov2Model, GivesTheGradientOfItsPatchTokens) {
  const testing::ScratchFolder folder;
  testing::write_tiny_dinov2(folder.path());
  const Dinov2 model(Dinov2::family().fetch(folder.path()), at::kCPU);
  expect_true_gradient(
      [&](const at::Tensor& images) { return at::cat(model.patch_tokens(images, {1, 3}, 3)); },
      at::rand({2, 1, 16, 16}) - 0.5, 1e-2);
}

TEST(Dinov2Model, RefusesAFolderWithAnotherModel) {
  const testing::ScratchFolder folder;
  const auto open = [&] { Dinov2(folder.path(), at::kCPU); };
  EXPECT_THAT(open, Refuses("config.json"));
  for (const auto& [key, value, message] : std::vector<std::tuple<std::string, nlohmann::json, std::string>>{
           {"model_type", "vit", "another kind of model"},
           {"hidden_size", 32, "does not fit its settings"},
           {"num_hidden_layers", 1'000'000'000, "no weight encoder.layer.3."},
           {"num_attention_heads", 0, "must be positive"},
           {"patch_size", "large", "a setting is missing or wrong"}}) {
    testing::write_tiny_dinov2(folder.path());
    auto config = nlohmann::json::parse(io::read_file(folder / "config.json"));
    config[key] = value;
    io::write_file(folder / "config.json", config.dump());
    EXPECT_THAT(open, Refuses(message));
  }
  EXPECT_THAT([&] { Dinov2::family().fetch(folder / "missing"); }, Refuses("neither a folder nor a name"));
}

TEST(ScriptedDetector, GivesFeaturesProbabilitiesAndDifferentiableLpips) {
  const testing::ScratchFolder folder;
  testing::write_tiny_detector(folder / "vgg16.pt");
  const Detector detector(fetch_detector(DetectorKind::kVgg16, {.chosen = folder.path()}), at::kCPU);
  const at::Tensor grey = at::randint(256, {3, 1, 8, 8}, at::kByte);
  EXPECT_EQ(detector.features(grey).sizes(), at::IntArrayRef({3, 8}));
  EXPECT_TRUE(detector.features(grey).equal(detector.features(grey.repeat({1, 3, 1, 1}))));
  EXPECT_TRUE(is_close(detector.probabilities(grey).sum(1), at::ones({3}), 1e-6));
  expect_true_gradient([&](const at::Tensor& images) { return detector.lpips(images); }, grey.to(at::kFloat),
                       1);
}

TEST(ScriptedDetector, NamesTheFileAndTheCauseOfAFailure) {
  const testing::ScratchFolder folder;
  const auto file = folder / "detector.pt";
  const auto use = [&] { Detector(file, at::kCPU).features(at::zeros({3, 3, 8, 8}, at::kByte)); };
  EXPECT_THAT(use, Refuses("Cannot read"));
  testing::write_tiny_detector(file, 0, 2);
  EXPECT_THAT(use, Refuses("too many pictures"));
  std::filesystem::resize_file(file, 1000);
  EXPECT_THAT(use, Refuses("detector.pt is not a whole TorchScript file"));
}

}  // namespace
}  // namespace topgan::networks
