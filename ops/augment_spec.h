#pragma once

namespace topgan::ops {

// The image transforms of Karras et al. 2020 (appendix B). Each is applied with probability
// multiplier × strength, so a multiplier of 0 turns it off.
struct AugmentSpec {
  double xflip = 0, rotate90 = 0, xint = 0;
  double scale = 0, rotate = 0, aniso = 0, xfrac = 0;
  double brightness = 0, contrast = 0, lumaflip = 0, hue = 0, saturation = 0;
  double imgfilter = 0, noise = 0, cutout = 0;

  double xint_max = 0.125;
  double scale_std = 0.2, rotate_max = 1, aniso_std = 0.2, xfrac_std = 0.125;
  double brightness_std = 0.2, contrast_std = 0.5, hue_max = 1, saturation_std = 1;
  double imgfilter_bands[4] = {1, 1, 1, 1};
  double imgfilter_std = 1, noise_std = 0.1, cutout_size = 0.5;
};

}  // namespace topgan::ops
