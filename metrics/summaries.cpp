#include "metrics/summaries.h"

#include <ATen/ATen.h>

#include "io/files.h"
#include "io/hash.h"
#include "metrics/scores.h"
#include "networks/weights/arrays.h"
#include "networks/weights/snapshot.h"

namespace topgan::metrics {
namespace {

// Part of the cache's paths. Raise it when the same pictures and network would give another summary.
constexpr auto kCacheVersion = "features-1";

std::filesystem::path cached_path(const SummaryCache& cache, const PictureSeries& pictures,
                                  const Extractor& extractor, const SummarySpec& spec) {
  io::Hasher key;
  key.add(pictures.identity).add(extractor.identity).add(static_cast<int>(spec.features));
  key.add(spec.count).add(spec.is_moments);
  return cache.folder / kCacheVersion / (key.digest().hex() + ".safetensors");
}

std::string checksum_of(const at::Tensor& summary) {
  return io::Hasher().add(concat(summary.sizes())).add(networks::bytes_of(summary)).digest().hex();
}

// Undefined if the file is missing or damaged.
at::Tensor read_cached(const std::filesystem::path& path) {
  try {
    const io::ArrayFile file = io::read_safetensors(path);
    const at::Tensor summary = networks::tensor_of(file.arrays.at("summary"));
    return checksum_of(summary) == file.metadata.at("checksum") ? summary : at::Tensor();
  } catch (const std::exception&) {
    return {};
  }
}

void write_cached(const SummaryCache& cache, const std::filesystem::path& path, const at::Tensor& summary) {
  try {
    io::make_folders(path.parent_path());
    io::write_safetensors(path, {.arrays = {{"summary", networks::array_of(summary)}},
                                 .metadata = {{"checksum", checksum_of(summary)}}});
  } catch (const io::WriteError& error) {
    cache.warn(concat("The real pictures' features are not cached, which is slower; --cache-dir moves them. ",
                      error.what()));
  }
}

void add_rows(const SummarySpec& spec, at::Tensor& summary, Batch batch, const at::Tensor& rows,
              at::Device device) {
  if (batch.first >= spec.count) return;
  const at::Tensor wanted = rows.slice(0, 0, spec.count - batch.first);
  if (spec.is_moments) {
    summary = add_moments(wanted.to(device), summary);
    if (batch.end() >= spec.count) summary = networks::stored_form(summary);
  } else {
    if (!summary.defined()) summary = at::empty({spec.count, rows.size(1)}, at::kFloat);
    summary.narrow(0, batch.first, wanted.size(0)).copy_(wanted);
  }
}

// A CPU gains nothing from larger batches of a network's work, and a stop would have to wait for them.
int64_t batch_size_for(const PictureSeries& pictures, bool runs_network, at::Device device) {
  // On a GPU, training has taken most of the memory.
  if (!device.is_cpu()) return std::max<int64_t>(pictures_at_once(pictures.side, device), 16);
  return std::min<int64_t>(pictures_at_once(pictures.side, device), runs_network ? 4 : 64);
}

void pass_over(Team& team, std::string_view task, const PictureSeries& pictures, const Extractors& extractors,
               const std::vector<SummarySpec>& specs, Summaries& summaries) {
  std::map<Features, int64_t> counts;
  for (const SummarySpec& spec : specs) counts[spec.features] = std::max(counts[spec.features], spec.count);
  const auto make = [&](Batch batch) {
    const at::Tensor pixels = pictures.pixels(batch);
    Team::Results results;
    for (const auto& [features, count] : counts) {
      results.push_back(batch.first < count ? extractors.at(features).rows(pixels) : at::Tensor());
    }
    return results;
  };
  const auto take = [&](Batch batch, const Team::Results& results) {
    for (const SummarySpec& spec : specs) {
      const at::Tensor& rows = results[std::distance(counts.begin(), counts.find(spec.features))];
      add_rows(spec, summaries[spec], batch, rows, team.device());
    }
  };
  const bool runs_network = counts.size() > counts.count(Features::kPixels);
  team.share(task, std::ranges::max(specs, {}, &SummarySpec::count).count,
             batch_size_for(pictures, runs_network, team.device()), make, take);
}

}  // namespace

// Only the leader uses its cache, so machines that don't share one still agree on what is left to do.
void summarise(Team& team, std::string_view task, const PictureSeries& pictures, const Extractors& extractors,
               const SummaryCache& cache, Summaries& summaries) {
  const bool uses_cache = team.leads() && !pictures.identity.empty();
  const auto path_of = [&](const SummarySpec& spec) {
    return cached_path(cache, pictures, extractors.at(spec.features), spec);
  };
  std::vector<SummarySpec> missing;
  for (auto& [spec, summary] : summaries) {
    summary = team.broadcast(uses_cache ? read_cached(path_of(spec)) : at::Tensor());
    if (!summary.defined()) missing.push_back(spec);
  }
  if (missing.empty()) return;
  pass_over(team, task, pictures, extractors, missing, summaries);
  if (!uses_cache) return;
  for (const SummarySpec& spec : missing) write_cached(cache, path_of(spec), summaries.at(spec));
}

}  // namespace topgan::metrics
