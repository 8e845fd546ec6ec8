// The CUDA launches of sizes that are too large to emulate, against CUDA's limits.
#include <gtest/gtest.h>

#include "tests/ops/emulator/cuda_runtime.h"
#include "tests/ops/emulator/emulator.h"

namespace topgan::ops {
namespace {

const Backend& kernels = emulated::kBackend;

void launch_layer(Type type, int64_t samples, int64_t size, int64_t channels) {
  const Slopes slopes{1, 1, 1};
  for (const Formula formula :
       {Formula::kBiasAct, Formula::kSlope, Formula::kBiasActBackward, Formula::kBiasActDoubleBackward,
        Formula::kFromRgb, Formula::kFromRgbBackward}) {
    Pointwise args{formula, type, samples, size * size, channels, 3, kAllTerms, slopes};
    args.split = kernels.pointwise_split(args);
    kernels.pointwise(args, nullptr);
  }
  for (const FirAxis& axis : {FirAxis{1, 1, 2, 4}, {2, 1, 2, 4}, {1, 2, 1, 12}, {3, 1, 0, 5}}) {
    const Upfirdn2d fir{type, samples, channels, {size, size}, {size + 1, size + 1}, axis, axis};
    kernels.upfirdn2d(fir, nullptr);
    if (axis.up * axis.down == 1) kernels.blur_bias_act({fir, slopes}, nullptr);
  }
  for (const int down : {1, 2}) {
    const FirAxis axis{1, down, 2, 4};
    const int64_t side = (size / down) + 1;
    Pointwise args{Formula::kBiasAct, type, samples, size * size, channels, 0, kBiasTerms, slopes};
    args.filter = {type, samples, channels, {size, size}, {side, side}, axis, axis, nullptr, /*y=*/&args};
    args.split = kernels.pointwise_split(args);
    kernels.pointwise(args, nullptr);
  }
}

TEST(LaunchGeometry, FitsAt1024PixelsWithABatchOf64) {
  const int64_t threads = emulator::count_threads([] {
    for (const Type type : {Type::kFloat32, Type::kFloat16, Type::kBfloat16}) {
      for (int64_t size = 1; size <= 1024; size *= 2) {
        for (const int64_t channels : {3, 32, 64, 512, 513}) launch_layer(type, 64, size, channels);
      }
      launch_layer(type, 64, 2060, 3);
    }
    for (const bool adjoint : {false, true})
      kernels.warp({Type::kFloat32, 64, 3, {1024, 1024}, nullptr, adjoint}, nullptr);
    kernels.random_fill({.samples = 64, .values_per_sample = int64_t{3} << 20}, nullptr);
    kernels.adam_update({Type::kFloat32, int64_t{1} << 28}, nullptr);
    kernels.augment_parameters({.samples = 64}, nullptr);
  });
  EXPECT_GT(threads, int64_t{1} << 32);
}

TEST(LaunchGeometry, FitsWithMoreSamplesThanAGridIsDeep) {
  EXPECT_GT(emulator::count_threads([] {
              launch_layer(Type::kFloat32, 100000, 4, 8);
              kernels.warp({Type::kFloat32, 100000, 3, {4, 4}}, nullptr);
            }),
            100000);
}

TEST(LaunchGeometry, RefusesABatchWhosePixelsOverflowAnIndex) {
  Pointwise args{Formula::kBiasAct, Type::kFloat16, 2048, int64_t{1024} * 1024, 8, 0, kBiasTerms};
  args.split = kernels.pointwise_split(args);
  EXPECT_THROW(kernels.pointwise(args, nullptr), std::length_error);
}

TEST(Emulator, RefusesWhatCudaWould) {
  EXPECT_EQ(emulator::run_grid({{1, 65536}, {32}}, [] {}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(emulator::run_grid({{1}, {1025}}, [] {}), cudaErrorInvalidConfiguration);
}

TEST(Emulator, ShowsAMissingBarrier) {
  const auto reads_neighbours = [](bool barrier) {
    std::array<bool, 64> written{};
    bool all_seen = true;
    emulator::run_grid({{1}, {64}}, [&] {
      written.at(threadIdx.x) = true;
      if (barrier) __syncthreads();
      all_seen = all_seen && written.at((threadIdx.x + 1) % 64);
    });
    return all_seen;
  };
  EXPECT_TRUE(reads_neighbours(true));
  EXPECT_FALSE(reads_neighbours(false));
}

}  // namespace
}  // namespace topgan::ops
