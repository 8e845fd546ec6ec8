#include "training/augment/augment.h"

#include "ops/augment_parameters.h"
#include "ops/warp.h"

namespace topgan::training {
namespace {

constexpr int64_t kBankTaps = 43;
constexpr int64_t kBankCentre = kBankTaps / 2;

// Convolves a row of the bank with a short filter whose taps lie `spacing` apart.
at::Tensor convolved(const at::Tensor& row, const at::Tensor& filter, int64_t spacing) {
  return at::conv1d(row.view({1, 1, -1}), filter.view({1, 1, -1}), {}, 1, filter.numel() / 2 * spacing,
                    spacing)
      .view(-1);
}

// Each band's filter as a matrix [size, size] that includes the reflection at the edges. Unlike padding, that
// works for images smaller than the filter.
at::Tensor band_matrices(int64_t size) {
  const int64_t period = 2 * (size - 1);
  const at::Tensor reached = at::arange(size).unsqueeze(1) + at::arange(-kBankCentre, kBankCentre + 1);
  const at::Tensor reflected = (size - 1) - (reached.remainder(period) - (size - 1)).abs();
  return at::zeros({ops::kFilterBands, size, size}, at::kDouble)
      .scatter_add_(2, reflected.expand({ops::kFilterBands, -1, -1}),
                    filter_bank().unsqueeze(1).expand({-1, size, -1}));
}

// `transform` is [N, 3, 4]: a matrix and an offset. Grey images use the corner of each, and alpha is left
// alone.
at::Tensor recoloured(const at::Tensor& images, const at::Tensor& transform) {
  const int64_t channels = images.size(1);
  if (channels == 4) {
    const at::Tensor colours = recoloured(images.narrow(1, 0, 3), transform);
    return at::cat({colours.permute({0, 2, 3, 1}), images.narrow(1, 3, 1).permute({0, 2, 3, 1})}, 3)
        .permute({0, 3, 1, 2});
  }
  TORCH_CHECK(channels == 1 || channels == 3, "colour transforms need grey, RGB or RGBA images, not ",
              channels, " channels");
  const at::Tensor columns = transform.narrow(1, 0, channels).transpose(1, 2);
  const at::Tensor pixels = images.permute({0, 2, 3, 1});
  return at::baddbmm(columns.narrow(1, 3, 1), pixels.flatten(1, 2), columns.narrow(1, 0, channels))
      .view(pixels.sizes())
      .permute({0, 3, 1, 2});
}

// `box` is [N, 3]: the centre's x and y, and half the size, all as shares of the image's sides.
at::Tensor cut_out(const at::Tensor& images, const at::Tensor& box) {
  const auto inside = [&](int64_t axis, int64_t size) {
    const at::Tensor positions = (at::arange(size, box.options()) + 0.5) / size;
    return ((positions - box.narrow(1, axis, 1)).abs() < box.narrow(1, 2, 1)).unsqueeze(1);
  };
  return images *
         (inside(0, images.size(3)).unsqueeze(2) & inside(1, images.size(2)).unsqueeze(3)).logical_not();
}

}  // namespace

at::Tensor filter_bank() {
  // Half the autocorrelation of the sym2 wavelet's low-pass filter, and the matching high-pass.
  const at::Tensor low = at::tensor({-1., 0., 9., 16., 9., 0., -1.}, at::kDouble) / 32;
  const at::Tensor high = at::tensor({1., 0., -9., 16., -9., 0., 1.}, at::kDouble) / 32;
  const at::Tensor bank = at::empty({ops::kFilterBands, kBankTaps}, at::kDouble);
  at::Tensor rest = at::arange(kBankTaps).eq(kBankCentre).to(at::kDouble);
  for (int64_t band = ops::kFilterBands - 1, spacing = 1; band > 0; --band, spacing *= 2) {
    bank[band] = convolved(rest, high, spacing);
    rest = convolved(rest, low, spacing);
  }
  bank[0] = rest;
  return bank;
}

Augmenter::Augmenter(const AugmentSpec& spec, ImageSize size, const at::TensorOptions& options)
    : spec_(spec) {
  if (spec.imgfilter <= 0) return;
  vertical_bands_ = band_matrices(size.height).to(options);
  horizontal_bands_ = band_matrices(size.width).to(options);
}

at::Tensor Augmenter::filtered(const at::Tensor& images, const at::Tensor& gains) const {
  const auto mixed = [&](const at::Tensor& bands) {
    return at::mm(gains, bands.flatten(1)).view({-1, 1, bands.size(1), bands.size(2)});
  };
  return at::matmul(at::matmul(mixed(vertical_bands_), images), mixed(horizontal_bands_).transpose(2, 3));
}

at::Tensor Augmenter::operator()(const at::Tensor& images, const at::Tensor& strength,
                                 const AugmentSamples& random) const {
  const at::Tensor parameters =
      ops::augment_parameters(images, spec_, strength, random.uniforms, random.normals)
          .to(images.scalar_type());
  const auto field = [&](int64_t first, int64_t count) { return parameters.narrow(1, first, count); };

  at::Tensor x = images;
  if (spec_.xflip + spec_.rotate90 + spec_.xint + spec_.scale + spec_.rotate + spec_.aniso + spec_.xfrac >
      0) {
    x = ops::warp(x, field(ops::kMatrixField, 6).unflatten(1, {2, 3}));
  }
  if (spec_.brightness + spec_.contrast + spec_.lumaflip + spec_.hue + spec_.saturation > 0) {
    x = recoloured(x, field(ops::kColourField, 12).unflatten(1, {3, 4}));
  }
  if (spec_.imgfilter > 0) x = filtered(x, field(ops::kBandField, ops::kFilterBands));
  if (spec_.noise > 0) x = at::addcmul(x, random.noise, field(ops::kNoiseField, 1).unflatten(1, {1, 1, 1}));
  if (spec_.cutout > 0) x = cut_out(x, field(ops::kCutoutField, 3));
  return x;
}

}  // namespace topgan::training
