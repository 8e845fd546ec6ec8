// What the losses, metrics and tools need of a generator, whatever its architecture.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>

#include "io/image.h"
#include "networks/parameters.h"
#include "networks/specs.h"

namespace topgan::networks {

// What a style layer adds to its features, before its learned strength: [N, 1, h, w], [h, w], or an
// undefined tensor for nothing. `layer` is the row of ws that it reads, and `constant` its stored field.
using NoiseSource = std::function<at::Tensor(int64_t layer, const at::Tensor& constant)>;

inline at::Tensor constant_noise(int64_t /*layer*/, const at::Tensor& constant) { return constant; }
inline at::Tensor no_noise(int64_t /*layer*/, const at::Tensor& /*constant*/) { return {}; }

// For pictures of another size: brings [N, C, h, w] to the size that this block of its Pyramid is to have.
// It may only pick and repeat pixels, and must leave alone what has that size already.
using FeatureResizer = std::function<at::Tensor(const at::Tensor& x, int64_t block)>;

struct SynthesisOptions {
  NoiseSource noise = constant_noise;
  FeatureResizer resize;
  at::Tensor transform;  // [N, 3, 3] or [3, 3], from a point of the picture to the point that it shows. Or
                         // undefined.

  at::Tensor resized(const at::Tensor& x, int64_t block) const { return resize ? resize(x, block) : x; }
};

// How architectures differ for their users.
struct Traits {
  // Which of the SynthesisOptions it uses.
  bool has_noise = false;
  bool can_resize = false;
  bool can_transform = false;
  bool updates_buffers_in_own_steps = false;  // And not only in the discriminator's.
  int64_t layers_truncated_in_w = INT64_MAX;  // With --space=w, as its Python tools do.
  double feature_copies = 7.5;  // What training holds at its peak, in features of each resolution.
};

class Generator {
 public:
  Generator(const GeneratorSpec& spec, const ImageSpec& image) : spec_(spec), image_(image) {}
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  virtual ~Generator() = default;

  // z [N, z_dim] and labels [N, label_dim] (undefined if there are none) to w [N, w_dim].
  virtual at::Tensor map(const at::Tensor& z, const at::Tensor& labels) const = 0;

  // w to ws [N, num_ws, w_dim], with the rows below `cutoff` (by default all) drawn towards w_avg.
  at::Tensor broadcast(const at::Tensor& w, double psi = 1, std::optional<int64_t> cutoff = {}) const;

  // ws to images [N, C, H, W], nominally in [−1, 1].
  at::Tensor synthesize(const at::Tensor& ws, const SynthesisOptions& options = {}) const;

  // Some buffers, such as w_avg, follow means over the global batch. This is synthesize() for training: it
  // also adds its samples to the float64 `sums` [num_sums()]. `w` are their latents before style mixing.
  virtual at::Tensor synthesize_and_sum(const at::Tensor& w, const at::Tensor& ws, const NoiseSource& noise,
                                        const at::Tensor& sums) const = 0;
  virtual int64_t num_sums() const = 0;
  // Takes the sums of all processes, divided by the number of samples.
  virtual void update_buffers(const at::Tensor& means) = 0;

  const GeneratorSpec& spec() const { return spec_; }
  const ImageSpec& image() const { return image_; }  // Without a FeatureResizer.
  io::ImageShape image_shape() const { return {image_.size.width, image_.size.height, image_.channels}; }
  int64_t z_dim() const { return spec_.z_dim; }
  int64_t w_dim() const { return spec_.w_dim; }
  int64_t label_dim() const { return image_.label_dim; }
  int64_t resolution() const { return image_.size.longer_side(); }
  const Compute& compute() const { return parameters().compute(); }

  virtual int64_t num_ws() const = 0;
  virtual const at::Tensor& w_avg() const = 0;
  virtual const Parameters& parameters() const = 0;

  // A new one of the same architecture, to copy weights into.
  virtual std::unique_ptr<Generator> make_like(const Compute& compute) const = 0;

  virtual Traits traits() const = 0;
  virtual std::vector<FeatureMap> feature_maps() const = 0;  // From coarse to fine.

  // The block of the Pyramid at whose scale the tensor of this name works. Nothing for those of the mapping.
  virtual std::optional<int64_t> block_of(std::string_view tensor) const = 0;

  // The matrices [styles, w_dim] whose singular vectors are the model's factors.
  virtual std::vector<at::Tensor> style_weights() const = 0;

 private:
  // What synthesize() runs, once it has checked the shape of ws.
  virtual at::Tensor synthesis(const at::Tensor& ws, const SynthesisOptions& options) const = 0;

  GeneratorSpec spec_;
  ImageSpec image_;
};

// How many pictures keep a device busy in little memory.
inline int64_t generation_batch_size(int64_t side, at::Device device) {
  return std::clamp<int64_t>((device.is_cpu() ? 1024 : 4096) / side, 1, 64);
}

// A generator's images [N, C, H, W] as bytes [N, H, W, C] on the host.
at::Tensor to_pixels(const at::Tensor& images);

// Images [N, C, H, W] with values from `black` to `white`, as they look on a background of that value. Only
// RGBA changes, to RGB.
at::Tensor composited(const at::Tensor& images, double background, double black, double white);

// One of to_pixels' results, [H, W, C], as a picture to save.
io::Image to_image(const at::Tensor& pixels);

}  // namespace topgan::networks
