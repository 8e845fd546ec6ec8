#pragma once

#include <optional>
#include <span>

#include "networks/generator.h"

namespace topgan::inference {

enum class NoiseMode : uint8_t {
  kConstant,  // The fields stored in the network.
  kRandom,    // Other fields for each seed, and the same ones each time.
  kNone,
};

struct Sampling {
  double psi = 1;                // Truncation.
  std::optional<int64_t> label;  // The class, which an unconditional model ignores.
  NoiseMode noise = NoiseMode::kConstant;
};

// Turns seeds into pictures.
class Sampler {
 public:
  // The generator must outlive this object. Throws UserError if it needs a class and has not that one.
  Sampler(const networks::Generator& generator, const Sampling& sampling);

  // The truncated ws [N, num_ws, w_dim].
  at::Tensor latents(std::span<const uint32_t> seeds) const;

  // Bytes [N, H, W, C] on the host.
  at::Tensor pictures(std::span<const uint32_t> seeds) const;

  // How many seeds to ask for at once: enough to keep the device busy, in little memory.
  size_t batch_size() const;

 private:
  networks::NoiseSource noise(std::span<const uint32_t> seeds) const;

  const networks::Generator& generator_;
  Sampling sampling_;
};

}  // namespace topgan::inference
