// The whole product, from flags to scores, must learn.
#include "tests/tools/train_fixture.h"

namespace topgan::testing {
namespace {

TEST_F(TrainTest, LearnsTheDemoSet) {
  ASSERT_TRUE(ended(run(bare_train({"--outdir=runs", "--gpus=1", "--resolution=16", "--cbase=256",
                                    "--cmax=16", "--kimg=3", "--tick=3"})),
                    0));
  const std::string untrained = snapshot_at(run_folder(), 16);
  ASSERT_TRUE(ended(run({{TOPGAN_CALC_METRICS, "--device=cpu", "--threads=1", "--network", untrained},
                         {{"XDG_CACHE_HOME", scratch / "cache"}}}),
                    0));
  const std::vector<double> distances = scores_in(run_folder(), "fd_pixels", "fd_pixels");
  ASSERT_EQ(distances.size(), 2);
  const double after = distances[0];
  const double before = distances[1];
  EXPECT_LT(after, before / 4);
}

}  // namespace
}  // namespace topgan::testing
