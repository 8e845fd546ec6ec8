// How many pictures a second reach the device from a folder of stored PNGs, as dataset_tool writes them.
#include <unistd.h>

#include "base/text.h"
#include "bench/harness.h"
#include "data/batch_loader.h"

namespace topgan::bench {
namespace {

constexpr int64_t kBatch = 16;

void run_loader(benchmark::State& state, int64_t resolution, at::Device device) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("topgan-bench-{}", getpid());
  std::filesystem::create_directories(folder / "pictures");
  io::Image image({resolution, resolution, 3});
  for (int64_t i = 0; i < kBatch; ++i) {
    at::from_blob(image.pixels.data(), {image.bytes()}, at::kByte).random_();
    std::ofstream(folder / "pictures" / fmt::format("{}.png", i))
        << io::encode_png(image, io::PngCompression::kStored);
  }
  {
    const data::TrainingSet set(
        {.path = folder / "pictures", .size = ImageSize{resolution}, .cache_dir = folder / "cache"});
    data::BatchLoader loader(set, {.batch = kBatch, .device = device});
    while (state.KeepRunning()) benchmark::DoNotOptimize(loader.next());
  }
  std::filesystem::remove_all(folder);
  state.counters["pictures"] = {kBatch, benchmark::Counter::kIsIterationInvariantRate};
}

}  // namespace

void add_loader_benchmarks(const Target& target) {
  for (const int64_t resolution : {32, 256, 1024}) {
    benchmark::RegisterBenchmark(fmt::format("loader/{}", resolution).c_str(), run_loader, resolution,
                                 target.device)
        ->UseRealTime()
        ->Unit(benchmark::kMillisecond);
  }
}

}  // namespace topgan::bench
