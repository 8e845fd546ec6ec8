#include "ops/augment_parameters.h"

#include "ops/dispatch.h"

namespace topgan::ops {

at::Tensor augment_parameters(const at::Tensor& images, const AugmentSpec& spec, const at::Tensor& strength,
                              const at::Tensor& uniforms, const at::Tensor& normals) {
  if (uses_reference() && !images.is_cpu()) {
    const at::Tensor shape_only = at::empty({}).expand(images.sizes());
    return augment_parameters(shape_only, spec, strength.cpu(), uniforms.cpu(), normals.cpu())
        .to(images.device());
  }
  const int64_t samples = images.size(0);
  const auto draws = [&](const at::Tensor& values, int64_t per_transform) {
    TORCH_CHECK(
        values.is_contiguous() && values.sizes() == at::IntArrayRef({samples, kTransforms, per_transform}),
        "augment_parameters: draws of the wrong shape, ", values.sizes());
    return static_cast<const float*>(checked_data(images, values, at::kFloat));
  };
  const at::Tensor parameters = at::empty({samples, kAugmentFields}, images.options().dtype(at::kDouble));
  launch(&Backend::augment_parameters, images.device(),
         {spec, samples, images.size(1), extent_of(images),
          static_cast<const double*>(checked_data(images, strength, at::kDouble)),
          draws(uniforms, kUniformsPerTransform), draws(normals, kNormalsPerTransform),
          parameters.data_ptr<double>()});
  return parameters;
}

}  // namespace topgan::ops
