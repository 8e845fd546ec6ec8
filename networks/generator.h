// What the losses, metrics and tools need of a generator, whatever its architecture. factory/ makes them.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "io/image.h"
#include "networks/architecture.h"
#include "networks/parameters.h"

namespace topgan::networks {

// What a style layer adds to its features, before its learned strength: [N, 1, h, w], [h, w], or an
// undefined tensor for nothing. `layer` is the row of ws that it reads, and `constant` its stored field.
using NoiseSource = std::function<at::Tensor(int64_t layer, const at::Tensor& constant)>;

inline at::Tensor constant_noise(int64_t /*layer*/, const at::Tensor& constant) { return constant; }
inline at::Tensor no_noise(int64_t /*layer*/, const at::Tensor& /*constant*/) { return {}; }

// For pictures of another size: brings [N, C, h, w] to the size that the block of this resolution is to have.
// It may only pick and repeat pixels, and must leave alone what has that size already.
using FeatureResizer = std::function<at::Tensor(const at::Tensor& x, int64_t resolution)>;

class Generator {
 public:
  Generator() = default;
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  virtual ~Generator() = default;

  // z [N, z_dim] and labels [N, label_dim] (undefined if there are none) to w [N, w_dim].
  virtual at::Tensor map(const at::Tensor& z, const at::Tensor& labels) const = 0;

  // w to ws [N, num_ws, w_dim], with the rows below `cutoff` (by default all) drawn towards w_avg.
  at::Tensor broadcast(const at::Tensor& w, double psi = 1, std::optional<int64_t> cutoff = {}) const;

  // ws to images [N, C, H, W], nominally in [−1, 1].
  at::Tensor synthesize(const at::Tensor& ws, const NoiseSource& noise = constant_noise,
                        const FeatureResizer& resize = {}) const;

  int64_t z_dim() const { return architecture().generator.z_dim; }
  int64_t w_dim() const { return architecture().generator.w_dim; }
  int64_t label_dim() const { return architecture().image.label_dim; }
  int64_t resolution() const { return std::max(image_shape().width, image_shape().height); }
  const Compute& compute() const { return parameters().compute(); }

  virtual int64_t num_ws() const = 0;
  virtual const at::Tensor& w_avg() const = 0;
  virtual io::ImageShape image_shape() const = 0;  // Without a FeatureResizer.
  virtual const Architecture& architecture() const = 0;
  virtual const Parameters& parameters() const = 0;

 private:
  // What synthesize() runs, once it has checked the shape of ws.
  virtual at::Tensor synthesis(const at::Tensor& ws, const NoiseSource& noise,
                               const FeatureResizer& resize) const = 0;
};

// A generator's images [N, C, H, W] as bytes [N, H, W, C] on the host.
at::Tensor to_pixels(const at::Tensor& images);

// Images [N, C, H, W] with values from `black` to `white`, as they look on a background of that value. Only
// RGBA changes, to RGB.
at::Tensor composited(const at::Tensor& images, double background, double black, double white);

// One of to_pixels' results, [H, W, C], as a picture to save.
io::Image to_image(const at::Tensor& pixels);

}  // namespace topgan::networks
