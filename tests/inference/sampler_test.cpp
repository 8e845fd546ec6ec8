#include "inference/sampler.h"

#include <gmock/gmock.h>

#include "base/random.h"
#include "inference/number_text.h"
#include "io/files.h"
#include "io/safetensors.h"
#include "networks/checkpoint/model_file.h"
#include "networks/checkpoint/tensor_bytes.h"
#include "networks/factory/factory.h"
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
  const auto generator = networks::make_generator(
      {.image = {.resolution = 8}, .generator = {.z_dim = 8, .w_dim = 8, .blocks = {.channel_max = 8}}},
      {.real = at::kDouble, .half = at::kDouble});
  const at::NoGradGuard no_grad;
  for (const auto& [name, tensor] : generator->parameters().named()) {
    if (name.ends_with("noise_strength")) tensor.fill_(0.5);
  }
  const auto last_picture = [&](NoiseMode noise, const std::vector<uint32_t>& seeds) {
    return Sampler(*generator, {.psi = 0, .noise = noise}).pictures(seeds)[-1];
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

TEST_F(SeedsConformance, GiveThePicturesOfThePythonTool) {
  const std::filesystem::path folder = testing::shared_path("reference/pkl");
  int compared = 0;
  for (const auto& entry : nlohmann::json::parse(io::read_file(folder / "cases.json"))) {
    const auto generator =
        networks::load_generator(networks::open_model(folder / entry["network"].get<std::string>()), {});
    Sampling sampling{.psi = entry["trunc"]};
    if (!entry["class"].is_null()) sampling.label = entry["class"].get<int64_t>();
    const at::Tensor pictures =
        Sampler(*generator, sampling).pictures(entry["seeds"].get<std::vector<uint32_t>>());
    for (int64_t i = 0; i < pictures.size(0); ++i, ++compared) {
      const io::Image expected = io::read_image(folder / entry["expected"][i].get<std::string>());
      const at::Tensor error =
          (pictures[i].flatten().to(at::kInt) - at::tensor(expected.pixels, at::kByte)).abs();
      EXPECT_LE(error.max().item<int>(), 1) << entry["expected"][i];
      EXPECT_LE(error.sum().item<int64_t>(), error.numel() / 100) << entry["expected"][i];
    }
  }
  EXPECT_EQ(compared, 33);
}

}  // namespace
}  // namespace topgan::inference
