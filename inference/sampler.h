#pragma once

#include <optional>
#include <span>

#include "inference/canvas.h"
#include "io/image.h"
#include "io/progress.h"
#include "networks/generator.h"

namespace topgan::inference {

enum class NoiseMode : uint8_t {
  kConstant,  // The fields stored in the network.
  kRandom,    // Other fields for each seed, and the same ones each time.
  kNone,
};

// Where latents are mixed. In w, truncation reaches only the first kTruncatedInW layers.
enum class Space : uint8_t { kZ, kW };
inline constexpr int64_t kTruncatedInW = 8;

struct Sampling {
  double psi = 1;                // Truncation.
  std::optional<int64_t> label;  // The class, which an unconditional model ignores.
  NoiseMode noise = NoiseMode::kConstant;
  Space space = Space::kZ;
  std::optional<Canvas> canvas;  // For another size than the model's own.
};

// What decides one picture.
struct Shot {
  at::Tensor latent;  // z [z_dim], or ws [num_ws, w_dim].
  double psi = 1;
  uint32_t noise_seed = 0;
};

// Shots that are worked out when they are needed, so that their number costs no memory. All have one kind of
// latent.
struct Series {
  int64_t length = 0;
  std::function<Shot(int64_t index)> shot;
};

// Turns seeds and latents into pictures: bytes [N, H, W, C] on the host.
class Sampler {
 public:
  // The generator must outlive this object, and this object every Series made with it. Throws UserError if
  // the generator needs a class and has not that one, or can't paint the canvas, or not in this machine's
  // memory.
  Sampler(const networks::Generator& generator, const Sampling& sampling);

  // Its z is in float64, as NumPy's is.
  Shot shot(uint32_t seed) const;
  Series series(std::vector<uint32_t> seeds) const;

  // z [N, z_dim] to the class's w [N, w_dim], on the device.
  at::Tensor map(const at::Tensor& z) const;

  // The truncated ws [N, num_ws, w_dim], on the device.
  at::Tensor latents(const std::vector<Shot>& shots) const;

  at::Tensor pictures(std::span<const uint32_t> seeds) const;

  // Hands `take` the pictures batch by batch, with the index of the first.
  void paint(const Series& series, const io::Progress& progress,
             const std::function<void(int64_t first, const at::Tensor& pictures)>& take) const;

  // How many pictures to ask for at once: enough to keep the device busy, in little memory.
  size_t batch_size() const;

  io::ImageShape shape() const;
  Space space() const { return sampling_.space; }
  const networks::Generator& generator() const { return generator_; }

 private:
  at::Tensor synthesize(const std::vector<Shot>& shots) const;
  networks::NoiseSource noise(const std::vector<Shot>& shots) const;

  const networks::Generator& generator_;
  Sampling sampling_;
  networks::Refit refit_;
};

}  // namespace topgan::inference
