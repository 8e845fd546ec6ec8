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

// `transform` is [N, 3, 4]: a matrix and an offset. Grey images use the corner of each.
at::Tensor recoloured(const at::Tensor& images, const at::Tensor& transform) {
  const int64_t channels = images.size(1);
  TORCH_CHECK(channels == 1 || channels == 3, "colour transforms need grey or RGB images, not ", channels,
              " channels");
  const at::Tensor columns = transform.narrow(1, 0, channels).transpose(1, 2);
  const at::Tensor pixels = images.permute({0, 2, 3, 1});
  return at::baddbmm(columns.narrow(1, 3, 1), pixels.flatten(1, 2), columns.narrow(1, 0, channels))
      .view(pixels.sizes())
      .permute({0, 3, 1, 2});
}

// `square` is [N, 3]: the centre's x and y, and half the size.
at::Tensor cut_out(const at::Tensor& images, const at::Tensor& square) {
  const int64_t size = images.size(2);
  const at::Tensor positions = (at::arange(size, square.options()) + 0.5) / size;
  const at::Tensor inside =
      (positions - square.narrow(1, 0, 2).unsqueeze(2)).abs() < square.narrow(1, 2, 1).unsqueeze(2);
  return images * (inside.narrow(1, 0, 1).unsqueeze(2) & inside.narrow(1, 1, 1).unsqueeze(3)).logical_not();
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

Augmenter::Augmenter(const AugmentSpec& spec, int64_t resolution, const at::TensorOptions& options)
    : spec_(spec) {
  if (spec.imgfilter > 0) band_matrices_ = band_matrices(resolution).to(options);
}

at::Tensor Augmenter::filtered(const at::Tensor& images, const at::Tensor& gains) const {
  const int64_t size = band_matrices_.size(1);
  const at::Tensor matrices = at::mm(gains, band_matrices_.flatten(1)).view({-1, 1, size, size});
  return at::matmul(at::matmul(matrices, images), matrices.transpose(2, 3));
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
