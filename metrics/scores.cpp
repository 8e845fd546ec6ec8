#include "metrics/scores.h"

#include <ATen/ATen.h>

#include "base/random.h"
#include "ops/linear.h"

namespace topgan::metrics {
namespace {

constexpr int64_t kRowsOnDevice = 4096;
constexpr int64_t kKernelSubsets = 100;

struct Gaussian {
  explicit Gaussian(const at::Tensor& moments) {
    const at::Tensor averages = moments.slice(0, 1) / moments[0][0];
    mean = averages.select(1, 0);
    covariance = averages.slice(1, 1) - at::outer(mean, mean);
  }

  // R, with R Rᵀ = Σ.
  at::Tensor root() const {
    const auto [variances, axes] = at::linalg_eigh(covariance);
    return axes * variances.clamp_min(0).sqrt();
  }

  at::Tensor mean;
  at::Tensor covariance;
};

at::Tensor cubic_kernel(const at::Tensor& left, const at::Tensor& right) {
  return left.to(at::kDouble).mm(right.to(at::kDouble).t()).div_(left.size(1)).add_(1).pow_(3);
}

// As cdist computes them, which on a CPU copies both sets and has a slower matrix product.
at::Tensor distances_between(const at::Tensor& first, const at::Tensor& second) {
  const auto squares = [](const at::Tensor& rows) { return rows.square().sum(1); };
  return (squares(first).unsqueeze(1) + squares(second))
      .add_(ops::linear(first, second, -2))
      .clamp_min_(0)
      .sqrt_();
}

// The 1st and the 99th percentile, both rounded outwards.
std::pair<at::Tensor, at::Tensor> trimming_bounds(const at::Tensor& values) {
  const at::Tensor sorted = std::get<0>(values.sort());
  const int64_t last = values.size(0) - 1;
  return {sorted[last / 100], sorted[last - (last / 100)]};
}

// Each row's distance to its k-th neighbour.
at::Tensor radii_of(ShardedWork& work, const std::string& score, const at::Tensor& set, int64_t neighbours) {
  return work
      .map_to_values(
          "Neighbours for " + score, set.size(0), probes_per_batch(work),
          [&](Batch batch) {
            std::vector<at::Tensor> nearest;
            for_distances(set.narrow(0, batch.first, batch.count), set, work.device(),
                          [&](Batch columns, const auto& distances) {
                            nearest.push_back(std::get<0>(
                                distances.topk(std::min(neighbours + 1, columns.count), 1, false)));
                          });
            // The nearest of all is the row itself.
            return std::get<0>(at::cat(nearest, 1).topk(neighbours + 1, 1, false)).select(1, neighbours);
          })
      .to(at::kFloat);
}

// For each probe, how many rows of the set lie within the radius. `radii` are the rows' [1, rows] or the
// probes' [probes, 1].
at::Tensor count_within(ShardedWork& work, const std::string& score, const at::Tensor& probes,
                        const at::Tensor& set, const at::Tensor& radii) {
  return work.map_to_values("Measuring " + score, probes.size(0), probes_per_batch(work), [&](Batch batch) {
    const at::Tensor limits =
        radii.to(work.device()).expand({probes.size(0), set.size(0)}).narrow(0, batch.first, batch.count);
    at::Tensor counts = at::zeros({batch.count}, at::device(work.device()).dtype(at::kLong));
    for_distances(probes.narrow(0, batch.first, batch.count), set, work.device(),
                  [&](Batch columns, const auto& distances) {
                    counts += distances.le(limits.narrow(1, columns.first, columns.count)).sum(1);
                  });
    return counts.to(at::kFloat);
  });
}

double share_above_zero(const at::Tensor& counts) {
  return counts.gt(0).to(at::kDouble).mean().item<double>();
}

// The share of the probes that the set's neighbourhoods cover.
double covered_share(ShardedWork& work, const std::string& score, const at::Tensor& set,
                     const at::Tensor& probes, int64_t neighbours) {
  return share_above_zero(
      count_within(work, score, probes, set, radii_of(work, score, set, neighbours).unsqueeze(0)));
}

}  // namespace

int64_t probes_per_batch(const ShardedWork& work) { return work.device().is_cpu() ? 256 : kRowsOnDevice; }

void for_distances(const at::Tensor& probes, const at::Tensor& set, at::Device device,
                   const std::function<void(Batch columns, const at::Tensor& distances)>& use) {
  const at::Tensor rows = probes.to(device);
  for (int64_t first = 0; first < set.size(0); first += kRowsOnDevice) {
    const at::Tensor block = set.slice(0, first, first + kRowsOnDevice);
    use({first, block.size(0)}, distances_between(rows, block.to(device)));
  }
}

at::Tensor add_moments(const at::Tensor& rows, const at::Tensor& moments) {
  const at::Tensor extended = at::constant_pad_nd(rows.to(at::kDouble), {1, 0}, 1);
  return moments.defined() ? moments.addmm_(extended.t(), extended) : extended.t().mm(extended);
}

// With Σ₁ = R Rᵀ, the product Σ₂ Σ₁ has the eigenvalues of the symmetric Rᵀ Σ₂ R. That holds for singular
// covariances too, and rounding can only push an eigenvalue just below 0.
double frechet_distance(const at::Tensor& first_moments, const at::Tensor& second_moments) {
  const Gaussian first(first_moments);
  const Gaussian second(second_moments);
  const at::Tensor root = first.root();
  const at::Tensor overlap = at::linalg_eigvalsh(root.t().mm(second.covariance).mm(root)).clamp_min(0).sqrt();
  const at::Tensor distance = (first.mean - second.mean).square().sum() + first.covariance.trace() +
                              second.covariance.trace() - 2 * overlap.sum();
  return distance.clamp_min(0).item<double>();
}

// A row μ + R e moves the distance by 2 δᵀ R e + eᵀ (Rᵀ R − √(Rᵀ Σ_real R)) e, over the count.
double frechet_standard_error(const at::Tensor& real_moments, const at::Tensor& generated_moments) {
  const Gaussian real(real_moments);
  const Gaussian generated(generated_moments);
  const at::Tensor root = generated.root();
  const auto [overlap, axes] = at::linalg_eigh(root.t().mm(real.covariance).mm(root));
  const at::Tensor quadratic = root.t().mm(root) - (axes * overlap.clamp_min(0).sqrt()).mm(axes.t());
  const at::Tensor variance =
      4 * root.t().mv(generated.mean - real.mean).square().sum() + 2 * quadratic.square().sum();
  return (variance / generated_moments[0][0]).sqrt().item<double>();
}

double kernel_estimate(const at::Tensor& first, const at::Tensor& second) {
  const auto mean_within = [](const at::Tensor& rows) {
    const at::Tensor within = cubic_kernel(rows, rows);
    return (within.sum() - within.trace()) / (within.numel() - rows.size(0));
  };
  return (mean_within(first) + mean_within(second) - 2 * cubic_kernel(first, second).mean()).item<double>();
}

double kernel_distance(ShardedWork& work, const at::Tensor& real, const at::Tensor& generated) {
  const int64_t size = std::min({real.size(0), generated.size(0), kLargestKernelSubset});
  const bool has_one_subset = real.size(0) == size && generated.size(0) == size;
  const auto estimate = [&](Batch batch) {
    const auto subset_of = [&](const at::Tensor& rows, std::string_view purpose) {
      std::vector<int64_t> chosen = random_permutation(rows.size(0), random_key(0, purpose), batch.first);
      chosen.resize(size);
      return rows.index_select(0, at::tensor(chosen)).to(work.device());
    };
    return at::tensor(
        kernel_estimate(subset_of(real, "real subset"), subset_of(generated, "generated subset")));
  };
  return work.map_to_values("Comparing subsets", has_one_subset ? 1 : kKernelSubsets, 1, estimate)
      .mean()
      .item<double>();
}

// From each generated row's share in the estimate. Their spread is taken from one subset.
double kernel_standard_error(const at::Tensor& real, const at::Tensor& generated) {
  const at::Tensor rows = generated.slice(0, 0, kLargestKernelSubset);
  const at::Tensor within = cubic_kernel(rows, rows);
  const at::Tensor shares = (within.sum(1) - within.diagonal()) / (rows.size(0) - 1) -
                            cubic_kernel(rows, real.slice(0, 0, kLargestKernelSubset)).mean(1);
  const int64_t used = std::min(generated.size(0), kKernelSubsets * std::min(real.size(0), rows.size(0)));
  return 2 * shares.std().item<double>() / std::sqrt(used);
}

std::vector<double> precision_and_recall(ShardedWork& work, const at::Tensor& real,
                                         const at::Tensor& generated, int64_t neighbours) {
  return {covered_share(work, "precision", real, generated, neighbours),
          covered_share(work, "recall", generated, real, neighbours)};
}

DensityAndCoverage density_and_coverage(ShardedWork& work, const at::Tensor& real,
                                        const at::Tensor& generated, int64_t neighbours) {
  // The balls are open, so that a copy of the real rows has a density of 1.
  const at::Tensor radii =
      radii_of(work, "density and coverage", real, neighbours).nextafter(at::full({1}, -1, at::kFloat));
  const at::Tensor densities =
      count_within(work, "density", generated, real, radii.unsqueeze(0)) / neighbours;
  const double coverage =
      share_above_zero(count_within(work, "coverage", real, generated, radii.unsqueeze(1)));
  return {densities.mean().item<double>(), coverage,
          densities.std().item<double>() / std::sqrt(generated.size(0))};
}

std::vector<double> inception_score(const at::Tensor& probabilities) {
  const int64_t count = probabilities.size(0);
  std::vector<at::Tensor> parts;
  for (int64_t i = 0; i < kInceptionParts; ++i) {
    const at::Tensor part =
        probabilities.slice(0, i * count / kInceptionParts, (i + 1) * count / kInceptionParts)
            .to(at::kDouble);
    parts.push_back((at::xlogy(part, part) - at::xlogy(part, part.mean(0))).sum(1).mean().exp());
  }
  const at::Tensor scores = at::stack(parts);
  return {scores.mean().item<double>(), scores.std(/*unbiased=*/false).item<double>()};
}

double trimmed_mean(const at::Tensor& values) {
  const auto [low, high] = trimming_bounds(values);
  return values.masked_select(values.ge(low) & values.le(high)).mean().item<double>();
}

double trimmed_standard_error(const at::Tensor& values) {
  const auto [low, high] = trimming_bounds(values);
  return values.clamp(low, high).std().item<double>() / std::sqrt(values.size(0));
}

}  // namespace topgan::metrics
