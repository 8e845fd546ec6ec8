// What pretrained networks see of a fourth channel.
#include "metrics/extractor.h"
#include "networks/vision_aided/discriminator.h"
#include "tests/networks/pretrained/tiny_networks.h"
#include "tests/support/files.h"
#include "tests/support/tensors.h"

namespace topgan::metrics {
namespace {

TEST(AlphaAsData, IsDroppedForTheMetricsNetworksAndKeptInPixels) {
  const at::NoGradGuard no_grad;
  const testing::ScratchFolder scratch;
  testing::write_tiny_dinov2(scratch / "dinov2");
  testing::write_tiny_resnet(scratch / "resnet");
  testing::write_tiny_detector(scratch / "detector.pt");
  const Sources plain{
      .detector = {scratch / "detector.pt"}, .dinov2 = scratch / "dinov2", .resnet = scratch / "resnet"};
  Sources with_data = plain;
  with_data.is_alpha_data = true;
  at::manual_seed(1);
  const at::Tensor pixels = at::randint(256, {2, 8, 8, 4}, at::kByte);

  for (const Features features :
       {Features::kDinov2, Features::kResNet, Features::kInception, Features::kLpips}) {
    const Extractor usual = open_extractor(features, plain, at::kCPU);
    const Extractor dropping = open_extractor(features, with_data, at::kCPU);
    const auto input = [&](int64_t channels) {
      const at::Tensor part = pixels.narrow(3, 0, channels);
      return (features == Features::kLpips ? part.permute({0, 3, 1, 2}).to(at::kFloat) : part).contiguous();
    };
    EXPECT_TRUE(dropping.rows(input(4)).equal(usual.rows(input(3))));
    EXPECT_FALSE(dropping.rows(input(4)).equal(usual.rows(input(4))));
    EXPECT_NE(dropping.identity, usual.identity);
  }
  EXPECT_TRUE(testing::is_close(open_extractor(Features::kPixels, with_data, at::kCPU).rows(pixels),
                                pixels.permute({0, 3, 1, 2}).flatten(1).to(at::kDouble) / 255, 1e-9));
}

TEST(AlphaAsData, IsDroppedForTheVisionAidedDiscriminator) {
  const testing::ScratchFolder scratch;
  testing::write_tiny_dinov2(scratch.path());
  const auto backbone = std::make_shared<const networks::Dinov2>(scratch.path(), at::kCPU);
  at::manual_seed(1);
  const at::Tensor images = (2 * at::rand({2, 4, 8, 8})) - 1;
  const auto logits = [&](int64_t channels, bool is_alpha_data) {
    const ImageSpec image{.size = 8, .channels = channels, .is_alpha_data = is_alpha_data};
    const auto heads = networks::make_vision_aided_discriminator(backbone, image, {}, 1);
    return heads->score(heads->frozen_features(images.narrow(1, 0, channels).contiguous()), {}, 1);
  };
  EXPECT_TRUE(testing::is_close(logits(4, true), logits(3, false), 1e-5));
  EXPECT_FALSE(testing::is_close(logits(4, false), logits(3, false), 1e-2));
}

}  // namespace
}  // namespace topgan::metrics
