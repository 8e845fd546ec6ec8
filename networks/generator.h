#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "networks/architecture.h"
#include "networks/parameters.h"

namespace topgan::networks {

// What a style layer adds to its features, before its learned strength: [N, 1, r, r], [r, r], or an
// undefined tensor for nothing. `layer` is the row of ws that it reads, and `constant` its stored field.
using NoiseSource = std::function<at::Tensor(int64_t layer, const at::Tensor& constant)>;

inline at::Tensor constant_noise(int64_t /*layer*/, const at::Tensor& constant) { return constant; }
inline at::Tensor no_noise(int64_t /*layer*/, const at::Tensor& /*constant*/) { return {}; }

// For pictures of another size: brings [N, C, h, w] to the size that the block of this resolution is to have.
// It may only pick and repeat pixels, and must leave alone what has that size already.
using Refit = std::function<at::Tensor(const at::Tensor& x, int64_t resolution)>;

class Generator {
 public:
  Generator(const Architecture& architecture, const Compute& compute, uint64_t seed = 0);
  Generator(Generator&&) noexcept;
  ~Generator();

  // z [N, z_dim] and labels [N, label_dim] (undefined if there are none) to w [N, w_dim].
  at::Tensor map(const at::Tensor& z, const at::Tensor& labels) const;

  // w to ws [N, num_ws, w_dim], with the rows below `cutoff` (by default all) drawn towards w_avg.
  at::Tensor broadcast(const at::Tensor& w, double psi = 1, std::optional<int64_t> cutoff = {}) const;

  // ws to images [N, C, R, R], nominally in [−1, 1].
  at::Tensor synthesize(const at::Tensor& ws, const NoiseSource& noise = constant_noise,
                        const Refit& refit = {}) const;

  int64_t num_ws() const;
  const at::Tensor& w_avg() const { return w_avg_; }
  const Architecture& architecture() const { return architecture_; }
  const Parameters& parameters() const { return parameters_; }

 private:
  struct Layers;

  Architecture architecture_;
  Parameters parameters_;
  at::Tensor w_avg_;
  std::unique_ptr<const Layers> layers_;
};

}  // namespace topgan::networks
