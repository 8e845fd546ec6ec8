#include "metrics/feature_stats.h"

#include <ATen/ATen.h>

#include "io/files.h"
#include "io/hash.h"
#include "metrics/scores.h"
#include "networks/checkpoint/tensor_bytes.h"

namespace topgan::metrics {
namespace {

// Part of the cache's paths. Raise it when the same pictures and network would give other statistics.
constexpr auto kCacheVersion = "features-2";

std::filesystem::path cached_path(const StatsCache& cache, const PictureSeries& pictures,
                                  const Extractor& extractor, const StatsSpec& spec) {
  io::Hasher key;
  key.add(pictures.identity).add(extractor.identity).add(static_cast<int>(spec.features));
  key.add(spec.count).add(spec.is_moments);
  return cache.folder / kCacheVersion / (key.digest().hex() + ".safetensors");
}

std::string checksum_of(const at::Tensor& stats) {
  return io::Hasher().add(fmt::to_string(stats.sizes())).add(networks::bytes_of(stats)).digest().hex();
}

// Undefined if the file is missing or damaged.
at::Tensor read_cached(const std::filesystem::path& path) {
  try {
    const io::ArrayFile file = io::read_safetensors(path);
    const at::Tensor stats = networks::tensor_of(file.arrays.at("summary"));
    return checksum_of(stats) == file.metadata.at("checksum") ? stats : at::Tensor();
  } catch (const std::exception&) {
    return {};
  }
}

void write_cached(const StatsCache& cache, const std::filesystem::path& path, const at::Tensor& stats) {
  try {
    io::make_private_folder(path.parent_path());
    io::write_safetensors(path, {.arrays = {{"summary", networks::array_of(stats)}},
                                 .metadata = {{"checksum", checksum_of(stats)}}});
  } catch (const io::WriteError& error) {
    cache.warn(
        warning("The real pictures' features are not cached, which is slower. Use --cache-dir to choose "
                "another folder. {}",
                error.what()));
  }
}

void add_rows(const StatsSpec& spec, at::Tensor& stats, Batch batch, const at::Tensor& rows,
              at::Device device) {
  if (batch.first >= spec.count) return;
  const at::Tensor wanted = rows.slice(0, 0, spec.count - batch.first);
  if (spec.is_moments) {
    stats = add_moments(wanted.to(device), stats);
    if (batch.end() >= spec.count) stats = networks::stored_form(stats);
  } else {
    if (!stats.defined()) stats = at::empty({spec.count, rows.size(1)}, at::kFloat);
    stats.narrow(0, batch.first, wanted.size(0)).copy_(wanted);
  }
}

// A stop has to wait for a batch. On a CPU, only the ResNet gains from a large one, since it has many weights
// for its small features.
int64_t batch_size_for(const PictureSeries& pictures, const std::map<Features, int64_t>& counts,
                       at::Device device) {
  const int64_t generated = networks::generation_batch_size(pictures.side, device);
  // On a GPU, training has taken most of the memory.
  if (!device.is_cpu()) return std::max<int64_t>(generated, 16);
  const bool runs_network = counts.size() > counts.count(Features::kPixels) + counts.count(Features::kResNet);
  if (runs_network) return std::min<int64_t>(generated, 4);
  return counts.contains(Features::kResNet) ? std::min<int64_t>(16 * generated, 64) : generated;
}

void pass_over(ShardedWork& work, std::string_view task, const PictureSeries& pictures,
               const Extractors& extractors, const std::vector<StatsSpec>& specs, FeatureStats& all_stats) {
  std::map<Features, int64_t> counts;
  for (const StatsSpec& spec : specs) counts[spec.features] = std::max(counts[spec.features], spec.count);
  const auto make = [&](Batch batch) {
    const at::Tensor pixels = pictures.pixels(batch);
    ShardedWork::Results results;
    for (const auto& [features, count] : counts) {
      results.push_back(batch.first < count ? extractors.at(features).rows(pixels) : at::Tensor());
    }
    return results;
  };
  const auto take = [&](Batch batch, const ShardedWork::Results& results) {
    for (const StatsSpec& spec : specs) {
      const at::Tensor& rows = results[std::distance(counts.begin(), counts.find(spec.features))];
      add_rows(spec, all_stats[spec], batch, rows, work.device());
    }
  };
  work.map_batches(task, std::ranges::max(specs, {}, &StatsSpec::count).count,
                   batch_size_for(pictures, counts, work.device()), make, take);
}

}  // namespace

// Only rank 0 uses its cache, so machines that don't share one still agree on what is left to do.
void compute_stats(ShardedWork& work, std::string_view task, const PictureSeries& pictures,
                   const Extractors& extractors, const StatsCache& cache, FeatureStats& all_stats) {
  const bool uses_cache = work.is_rank_zero() && !pictures.identity.empty();
  const auto path_of = [&](const StatsSpec& spec) {
    return cached_path(cache, pictures, extractors.at(spec.features), spec);
  };
  std::vector<StatsSpec> missing;
  for (auto& [spec, stats] : all_stats) {
    stats = work.broadcast(uses_cache ? read_cached(path_of(spec)) : at::Tensor());
    if (!stats.defined()) missing.push_back(spec);
  }
  if (missing.empty()) return;
  pass_over(work, task, pictures, extractors, missing, all_stats);
  if (!uses_cache) return;
  for (const StatsSpec& spec : missing) write_cached(cache, path_of(spec), all_stats.at(spec));
}

}  // namespace topgan::metrics
