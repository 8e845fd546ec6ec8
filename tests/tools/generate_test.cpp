#include "base/random.h"
#include "inference/animation.h"
#include "inference/latent_file.h"
#include "tests/tools/tool_fixture.h"

namespace topgan::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class GenerateTest : public ToolTest {
 protected:
  Outcome generate(Words flags, const std::map<std::string, std::string>& environment = {}) const {
    flags.insert(flags.begin(), {"--network=model", "--outdir=out", "--device=cpu", "--threads=1"});
    return tool("generate", flags, environment);
  }
};

TEST_F(GenerateTest, StreamsAVideoIntoAFolderWithAnyName) {
  const auto generator = save_model(narrow_architecture());
  const fs::path outdir = "-My Drive/a b: 'c' $(d) %d";
  ASSERT_TRUE(
      ended(generate({"--outdir=" + outdir.string(), "--process=interpolation", "--seeds=1,2,1",
                      "--frames=20", "--fps=30", "--space=w", "--trunc=0.5", "--easing=easeInOutQuad"}),
            0));
  const std::string name = "interpolation-linear-seeds_1_2_1-30fps.mp4";
  ASSERT_THAT(names_in(scratch / outdir), ElementsAre("frames", name));
  EXPECT_EQ(names_in(scratch / outdir / "frames").size(), 40);
  const inference::Sampling sampling{.psi = 0.5, .space = inference::Space::kW};
  EXPECT_TRUE(shows(picture(outdir / "frames/frame0025.png"), *generator,
                    at::lerp(ws_of(*generator, 2, sampling), ws_of(*generator, 1, sampling), 0.125)));

  const at::Tensor frames = video(outdir / name, 64, 64).to(at::kFloat);
  ASSERT_EQ(frames.size(0), 40);
  for (const int frame : {0, 20, 39}) {
    const at::Tensor colour =
        picture(outdir / fmt::format("frames/frame{:04}.png", frame)).to(at::kFloat).flatten(0, 1).mean(0);
    EXPECT_LT(distance(frames[frame].flatten(0, 1).mean(0), colour), 4) << frame;
  }
}

TEST_F(GenerateTest, MakesGreyVideosOfOddSizesWithoutFrames) {
  save_model(narrow_architecture({16, 1, 3}));
  ASSERT_TRUE(ended(generate({"--process=interpolation-truncation", "--interpolation=noiseloop",
                              "--random_seed=7", "--diameter=0.5", "--frames=5", "--class=2", "--size=37-21",
                              "--scale-type=symm", "--save-frames=false"}),
                    0));
  const std::string name = "interpolation-truncation-noiseloop-0.5dia-seed_7-24fps.mp4";
  ASSERT_THAT(names_in(scratch / "out"), ElementsAre(name));
  const at::Tensor frames = video("out/" + name, 38, 22);
  EXPECT_EQ(frames.size(0), 5);
  EXPECT_LE(distance(frames.select(3, 0), frames.select(3, 2)), 1);
  EXPECT_GT(distance(frames[0], frames[4]), 20);
}

TEST_F(GenerateTest, TheDefaultNoiseloopMovesInSmallSteps) {
  save_model(narrow_architecture({16}));
  const auto mean_step = [&](Words flags) {
    flags.insert(flags.end(), {"--process=interpolation", "--interpolation=noiseloop", "--frames=48"});
    EXPECT_TRUE(ended(generate(flags), 0));
    std::vector<at::Tensor> frames;
    for (int i = 0; i < 48; ++i) frames.push_back(picture(fmt::format("out/frames/frame{:04}.png", i)));
    return at::stack(frames).to(at::kFloat).diff(1, 0).abs().mean().item<double>();
  };
  // At that diameter, one frame has nothing to do with the next.
  EXPECT_LT(mean_step({}), mean_step({"--diameter=100"}) / 10);
  EXPECT_TRUE(exists(scratch / "out/interpolation-noiseloop-0.2dia-seed_0-24fps.mp4"));
}

TEST_F(GenerateTest, WithoutFfmpegWritesTheFramesAndSaysWhatToInstall) {
  const auto generator = save_model(narrow_architecture());
  save(scratch / "out/frames/frame0004.png", "of a longer video");
  ASSERT_TRUE(ended(generate({"--process=interpolation", "--interpolation=circularloop", "--frames=4",
                              "--diameter=6", "--save-frames=0"},
                             {{"PATH", scratch / "nothing"}}),
                    0, {"4 frames", "out/.previous-1", "apt install ffmpeg"}));
  EXPECT_THAT(names_in(scratch / "out"), ElementsAre(".previous-1", "frames"));
  const at::Tensor z = at::tensor(seeded_normals(0, 48), at::kDouble).view({3, 16});
  const at::Tensor quarter_turn = z[0] + (3 * (z[0] - z[1]) / (z[0] - z[1]).norm());
  EXPECT_TRUE(shows(picture("out/frames/frame0001.png"), *generator,
                    inference::Sampler(*generator, {}).latents({{quarter_turn}})));
}

TEST_F(GenerateTest, PassesOnWhatAFailingFfmpegSaidAndKeepsTheOldVideo) {
  save_model(narrow_architecture());
  save(scratch / "bin/ffmpeg", "#!/bin/sh\necho 'Unknown encoder' >&2\nexit 1\n");
  fs::permissions(scratch / "bin/ffmpeg", fs::perms::owner_all);
  const std::string name = "truncation-seed_3-start_0.0-stop_1.0-inc_0.01-24fps.mp4";
  save(scratch / "out" / name, "old");
  EXPECT_TRUE(ended(generate({"--process=truncation", "--seeds=3"}, {{"PATH", scratch / "bin"}}), 2,
                    {"libx264", "Unknown encoder"}));
  EXPECT_THAT(names_in(scratch / "out"), ElementsAre("frames", name));
  EXPECT_EQ(io::read_file(scratch / "out" / name), "old");
}

TEST_F(GenerateTest, SweepsTheTruncationOfOneSeed) {
  const auto generator = save_model(narrow_architecture());
  ASSERT_TRUE(ended(
      generate({"--process=truncation", "--seeds=3", "--start=-0.5", "--stop", "0.5", "--increment=0.5"}),
      0));
  EXPECT_THAT(names_in(scratch / "out"),
              ElementsAre("frames", "truncation-seed_3-start_-0.5-stop_0.5-inc_0.5-24fps.mp4"));
  EXPECT_THAT(names_in(scratch / "out/frames"),
              ElementsAre("frame0001.png", "frame0002.png", "frame0003.png"));
  EXPECT_TRUE(shows(picture("out/frames/frame0001.png"), *generator, ws_of(*generator, 3, {.psi = -0.5})));
}

TEST_F(GenerateTest, DrawsAndJoinsProjectedLatentsWithoutAClass) {
  const auto generator = save_model(narrow_architecture({16, 3, 2}));
  const at::Tensor ws = at::randn({2, 6, 16}, at::detail::createCPUGenerator(1));
  io::write_file(scratch / "w.npz", inference::encode_latents(ws));
  ASSERT_TRUE(ended(generate({"--projected-w=w.npz", "--trunc=0.5"}), 0, {"--trunc has no effect"}));
  EXPECT_THAT(names_in(scratch / "out"), ElementsAre("proj00.png", "proj01.png"));
  EXPECT_TRUE(shows(picture("out/proj01.png"), *generator, ws[1]));
  ASSERT_TRUE(ended(
      generate({"--projected_w=w.npz", "--process=interpolation", "--interpolation=slerp", "--frames=2"}),
      0));
  EXPECT_TRUE(shows(picture("out/frames/frame0001.png"), *generator, inference::slerp(ws[0], ws[1], 0.5)));
  EXPECT_TRUE(exists(scratch / "out/interpolation-slerp-w-24fps.mp4"));
}

TEST_F(GenerateTest, RefusesFlagsThatMakeNothing) {
  save_model(narrow_architecture());
  EXPECT_TRUE(ended(generate({}), 2, {"Give --seeds"}));
  EXPECT_TRUE(ended(generate({"--process=interpolation", "--seeds=1"}), 2, {"two or more"}));
  EXPECT_TRUE(ended(generate({"--process=truncation", "--seeds=1,2"}), 2, {"one seed"}));
  EXPECT_TRUE(ended(generate({"--process=interpolation", "--interpolation=circularloop", "--seeds=1,2"}), 2,
                    {"three --seeds"}));
  EXPECT_TRUE(ended(generate({"--process=interpolation", "--seeds=0-9999", "--frames=10000"}), 2,
                    {"make 99990000", "limit of 10000000"}));
  EXPECT_THAT(names_in(scratch.path(), "out"), IsEmpty());
}

}  // namespace
}  // namespace topgan::testing
