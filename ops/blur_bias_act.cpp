#include "ops/blur_bias_act.h"

#include "ops/bias_only.h"
#include "ops/dispatch.h"

namespace topgan::ops {
namespace {

// Completes `args` and launches it. Returns y, and the bias's gradient if it is wanted.
Tensors launch_blur(BlurBiasAct args, const Fir& fir, const at::Tensor& input,
                    bool wants_bias_gradient = false) {
  const at::Tensor x = dense(input);
  const at::Tensor y = fir.empty_output(x);
  args.blur = fir.arguments(x, y);
  args.chunks = backend_for(x.device()).blur_chunks(args.blur);
  at::Tensor sums;
  if (wants_bias_gradient) {
    sums = at::empty({x.size(0) * args.chunks, x.size(1)}, x.options().dtype(real_type(x)));
    args.sums = sums.data_ptr();
  }
  launch(&Backend::blur_bias_act, x.device(), args);
  return {y, sums.defined() ? sums.sum(0) : sums};
}

at::Tensor blur_forward(const at::Tensor& x, const Fir& fir, const BiasActTerms& terms,
                        const Activation& activation, const at::Tensor& blurred) {
  const at::NoGradGuard no_grad;
  KernelOperands addresses(x, x.scalar_type());
  BlurBiasAct args{.slopes = slopes_of(activation),
                   .noise = addresses.noise(terms.noise),
                   .blurred = blurred.defined() ? blurred.data_ptr() : nullptr};
  addresses.style_terms({terms.bias, terms.scale, terms.noise_strength, terms.output_scale},
                        /*are_gradients=*/false, args.terms);
  return launch_blur(args, fir, x)[0];
}

bool fuses(const Filter& filter, const FirOptions& options, const Activation& activation) {
  return !uses_reference() && has_fused_kernel(filter, options, /*factor=*/1) && has_kernel(activation);
}

}  // namespace

at::Tensor blur_bias_act(const at::Tensor& x, const Filter& filter, const FirOptions& options,
                         const BiasActTerms& terms, const Activation& activation) {
  if (!fuses(filter, options, activation) || terms.addend.defined() || needs_backward({terms.noise}))
    return bias_act(upfirdn2d(x, filter, options), terms, activation);
  const Fir fir = Fir::of(x, filter, options);
  check_bias_act_terms({x.size(0), x.size(1), fir.out.height, fir.out.width}, terms);
  const bool recorded =
      needs_backward({x, terms.bias, terms.scale, terms.noise_strength, terms.output_scale});
  const at::Tensor blurred = recorded ? fir.empty_output(x) : at::Tensor();
  const at::Tensor y = blur_forward(x, fir, terms, activation, blurred);
  return recorded ? as_blurred_bias_act(y, x, fir, blurred, terms, activation) : y;
}

at::Tensor bias_act_blur(const at::Tensor& x, const at::Tensor& bias, const Activation& activation,
                         const Filter& filter, const FirOptions& options) {
  if (!fuses(filter, options, activation) || bias.dim() != 1)
    return upfirdn2d(bias_act(x, {bias}, activation), filter, options);
  const Fir fir = Fir::of(x, filter, options);
  check_bias_act_terms(x.sizes(), {bias});
  const Tensors inputs = {x, bias, {}};
  const PointwiseResults results = launch_bias_only(inputs, activation, {.filter = &fir});
  const auto rule = [back = fir.adjoint(), activation,
                     unfused = bias_only(inputs, activation).backward](BackwardCall call) {
    at::Tensor& dy = call.gradients[0];
    if (at::GradMode::is_enabled()) {
      dy = back(dy);
      return unfused(call, {});
    }
    return launch_blur({.slopes = slopes_of(activation), .signs = call.saved[0].const_data_ptr<uint8_t>()},
                       back, dy, call.wanted[1]);
  };
  return with_backward(inputs, {results.filtered}, {results.signs}, rule)[0];
}

}  // namespace topgan::ops
