#include "inference/sampler.h"

#include <gmock/gmock.h>

#include "inference/seeds.h"
#include "io/files.h"
#include "io/safetensors.h"
#include "networks/pixels.h"
#include "networks/weights/snapshot.h"
#include "tests/support/files.h"

namespace topgan::inference {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

TEST(Seeds, ListsMixNumbersAndRanges) {
  EXPECT_THAT(parse_seeds("0-2, 85,4294967294-4294967295", "--seeds"),
              ElementsAre(0, 1, 2, 85, 4294967294, 4294967295));
  for (const char* list : {"-1", "1-", "3-1", "1,,2", "a", "1.5", "4294967296", "1-2-3", "0-4294967295"}) {
    EXPECT_THROW(parse_seeds(list, "--seeds"), UserError) << list;
  }
}

TEST(Seeds, StartAsNumPysDo) {
  EXPECT_THAT(seeded_normals(42, 3),
              Pointwise(DoubleNear(1e-14), {0.4967141530112327, -0.13826430117118466, 0.6476885381006925}));
}

TEST(Sampler, RandomNoiseDependsOnTheSeedAlone) {
  const networks::Generator generator(
      {.image = {.resolution = 8}, .generator = {.z_dim = 8, .w_dim = 8, .blocks = {.channel_max = 8}}},
      {.real = at::kDouble, .half = at::kDouble});
  const at::NoGradGuard no_grad;
  for (const auto& [name, tensor] : generator.parameters().named()) {
    if (name.ends_with("noise_strength")) tensor.fill_(0.5);
  }
  const auto last_picture = [&](NoiseMode noise, const std::vector<uint32_t>& seeds) {
    return Sampler(generator, {.psi = 0, .noise = noise}).pictures(seeds)[-1];
  };
  EXPECT_TRUE(at::equal(last_picture(NoiseMode::kRandom, {5}), last_picture(NoiseMode::kRandom, {4, 5})));
  EXPECT_FALSE(at::equal(last_picture(NoiseMode::kRandom, {5}), last_picture(NoiseMode::kRandom, {4})));
  EXPECT_TRUE(at::equal(last_picture(NoiseMode::kConstant, {5}), last_picture(NoiseMode::kConstant, {4})));
  EXPECT_FALSE(at::equal(last_picture(NoiseMode::kConstant, {5}), last_picture(NoiseMode::kNone, {5})));
}

using SeedsConformance = testing::ConformanceTest;

TEST_F(SeedsConformance, GiveNumPysNormals) {
  const io::ArrayFile expected = io::read_safetensors(testing::shared_path("reference/seeds.safetensors"));
  ASSERT_EQ(expected.arrays.size(), 6);
  for (const auto& [name, array] : expected.arrays) {
    const at::Tensor normals = networks::tensor_from_bytes(io::text_of(array.bytes), {512}, at::kDouble);
    const at::Tensor got = at::tensor(seeded_normals(std::stoul(name.substr(4)), 512), at::kDouble);
    EXPECT_LE(((got - normals).abs().max() / normals.abs().max()).item<double>(), 1e-14) << name;
  }
}

networks::Generator reference_generator(const std::string& name) {
  const std::string stem = testing::shared_path("reference/pkl/" + name);
  const auto arguments = nlohmann::json::parse(io::read_file(stem + ".json"))["G_kwargs"];
  const auto& synthesis = arguments["synthesis_kwargs"];
  networks::Model model;
  model.architecture.image = {arguments["img_resolution"], arguments["img_channels"], arguments["c_dim"]};
  model.architecture.generator = {
      .z_dim = arguments["z_dim"],
      .w_dim = arguments["w_dim"],
      .mapping = {.layers = arguments["mapping_kwargs"]["num_layers"]},
      .blocks = {.channel_base = synthesis["channel_base"], .channel_max = synthesis["channel_max"]}};
  if (!synthesis["conv_clamp"].is_null())
    model.architecture.generator.blocks.conv_clamp = synthesis["conv_clamp"].get<double>();
  const io::ArrayFile file = io::read_safetensors(stem + ".safetensors");
  for (const auto& [key, array] : file.arrays) {
    model.tensors[key] = networks::tensor_from_bytes(io::text_of(array.bytes), array.shape, at::kFloat);
  }
  return networks::load_generator(model, {});
}

TEST_F(SeedsConformance, GiveThePicturesOfThePythonTool) {
  const std::filesystem::path folder = testing::shared_path("reference/pkl");
  int compared = 0;
  for (const auto& entry : nlohmann::json::parse(io::read_file(folder / "cases.json"))) {
    const std::string name = std::filesystem::path(entry["network"].get<std::string>()).stem();
    if (!name.starts_with("ada")) continue;
    const networks::Generator generator = reference_generator(name);
    Sampling sampling{.psi = entry["trunc"]};
    if (!entry["class"].is_null()) sampling.label = entry["class"].get<int64_t>();
    const at::Tensor pictures =
        Sampler(generator, sampling).pictures(entry["seeds"].get<std::vector<uint32_t>>());
    for (int64_t i = 0; i < pictures.size(0); ++i, ++compared) {
      const io::Image expected = io::read_image(folder / entry["expected"][i].get<std::string>());
      const at::Tensor error =
          (pictures[i].flatten().to(at::kInt) - at::tensor(expected.pixels, at::kByte)).abs();
      EXPECT_LE(error.max().item<int>(), 1) << entry["expected"][i];
      EXPECT_LE(error.sum().item<int64_t>(), error.numel() / 100) << entry["expected"][i];
    }
  }
  EXPECT_EQ(compared, 15);
}

}  // namespace
}  // namespace topgan::inference
