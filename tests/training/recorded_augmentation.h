// The reference data's augmentation settings and draws, in this project's terms.
#pragma once

#include "ops/augment_parameters.h"
#include "tests/support/tensors.h"
#include "training/augment/augment.h"

namespace topgan::testing {

inline training::AugmentSpec augment_spec_from(const nlohmann::json& arguments) {
  training::AugmentSpec spec;
  const std::map<std::string, double*> fields = {{"xflip", &spec.xflip},
                                                 {"rotate90", &spec.rotate90},
                                                 {"xint", &spec.xint},
                                                 {"scale", &spec.scale},
                                                 {"rotate", &spec.rotate},
                                                 {"aniso", &spec.aniso},
                                                 {"xfrac", &spec.xfrac},
                                                 {"brightness", &spec.brightness},
                                                 {"contrast", &spec.contrast},
                                                 {"lumaflip", &spec.lumaflip},
                                                 {"hue", &spec.hue},
                                                 {"saturation", &spec.saturation},
                                                 {"imgfilter", &spec.imgfilter},
                                                 {"noise", &spec.noise},
                                                 {"cutout", &spec.cutout},
                                                 {"xint_max", &spec.xint_max},
                                                 {"scale_std", &spec.scale_std},
                                                 {"rotate_max", &spec.rotate_max},
                                                 {"aniso_std", &spec.aniso_std},
                                                 {"xfrac_std", &spec.xfrac_std},
                                                 {"brightness_std", &spec.brightness_std},
                                                 {"contrast_std", &spec.contrast_std},
                                                 {"hue_max", &spec.hue_max},
                                                 {"saturation_std", &spec.saturation_std},
                                                 {"imgfilter_bands", spec.imgfilter_bands},
                                                 {"imgfilter_std", &spec.imgfilter_std},
                                                 {"noise_std", &spec.noise_std},
                                                 {"cutout_size", &spec.cutout_size}};
  for (const auto& [name, values] : arguments.items())
    std::ranges::copy(
        values.is_array() ? values.get<std::vector<double>>() : std::vector{values.get<double>()},
        fields.at(name));
  return spec;
}

// The draws that the Python trainer's `debug_percentile` stands for: every gate open but the second
// rotation's.
inline training::AugmentSamples samples_at_percentile(double percentile, int64_t samples) {
  const at::Tensor uniforms = at::full({samples, ops::kTransforms, ops::kUniformsPerTransform}, percentile);
  uniforms.select(2, 0).zero_().select(1, ops::kRotateAfter).fill_(1);
  const at::Tensor normals =
      at::full({samples, ops::kTransforms, ops::kNormalsPerTransform}, 2 * percentile - 1);
  normals.select(1, ops::kNoise).fill_(percentile);
  return {uniforms.to(test_device()), normals.erfinv().to(test_device())};
}

}  // namespace topgan::testing
