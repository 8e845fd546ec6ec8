#include "ops/blur_bias_act.h"

#include "ops/dispatch.h"
#include "ops/fir.h"
#include "ops/pointwise.h"

namespace topgan::ops {
namespace {

struct BlurCall {
  BlurPass pass;
  Fir fir;
  Activation activation;
  at::Tensor x;
  BiasActTerms terms;
  at::Tensor blurred, unblurred;
  bool wants_bias_gradient = false;
};

// Returns y, and the bias's gradient if it is wanted.
Tensors launch_blur(const BlurCall& call) {
  const at::NoGradGuard no_grad;
  const at::Tensor x = dense(call.x);
  const at::Tensor y = call.fir.empty_output(x);
  const BiasActTerms& terms = call.terms;
  KernelOperands addresses(x, x.scalar_type());
  BlurBiasAct args{.pass = call.pass,
                   .blur = call.fir.arguments(x, y),
                   .slopes = slopes_of(call.activation),
                   .noise = addresses.noise(terms.noise),
                   .blurred = call.blurred.defined() ? call.blurred.data_ptr() : nullptr,
                   .unblurred = addresses.image(call.unblurred)};
  addresses.style_terms({terms.bias, terms.scale, terms.noise_strength, terms.output_scale},
                        /*are_gradients=*/false, args.terms);
  args.chunks = backend_for(x.device()).blur_chunks(args.blur);
  at::Tensor sums;
  if (call.wants_bias_gradient) {
    sums = at::empty({x.size(0) * args.chunks, x.size(1)}, x.options().dtype(real_type(x)));
    args.sums = sums.data_ptr();
  }
  launch(&Backend::blur_bias_act, x.device(), args);
  return {y, sums.defined() ? sums.sum(0) : sums};
}

bool fuses(const Filter& filter, const FirOptions& options, const Activation& activation) {
  return !uses_reference() && has_blur_kernel(filter, options) && has_kernel(activation);
}

}  // namespace

// Only the forward pass is fused. The backward pass is that of the two ops in turn.
at::Tensor blur_bias_act(const at::Tensor& x, const Filter& filter, const FirOptions& options,
                         const BiasActTerms& terms, const Activation& activation) {
  if (!fuses(filter, options, activation) || terms.addend.defined() || needs_backward({terms.noise}))
    return bias_act(upfirdn2d(x, filter, options), terms, activation);
  const Fir fir = Fir::of(x, filter, options);
  check_bias_act_terms({x.size(0), x.size(1), fir.out.height, fir.out.width}, terms);
  const bool recorded =
      needs_backward({x, terms.bias, terms.scale, terms.noise_strength, terms.output_scale});
  const at::Tensor blurred = recorded ? fir.empty_output(x) : at::Tensor();
  const at::Tensor y = launch_blur({BlurPass::kBlurFirst, fir, activation, x, terms, blurred})[0];
  return recorded ? as_bias_act(y, fir.as_output(blurred, x), terms, activation) : y;
}

at::Tensor bias_act_blur(const at::Tensor& x, const at::Tensor& bias, const Activation& activation,
                         const Filter& filter, const FirOptions& options) {
  if (!fuses(filter, options, activation) || bias.dim() != 1)
    return upfirdn2d(bias_act(x, {bias}, activation), filter, options);
  const Fir fir = Fir::of(x, filter, options);
  check_bias_act_terms(x.sizes(), {bias});
  const at::Tensor y = launch_blur({BlurPass::kBiasActFirst, fir, activation, x, {bias}})[0];
  return with_backward(
      {x, bias}, {y}, {x, bias}, [back = fir.adjoint(), activation](const BackwardCall& call) {
        const at::Tensor& dy = call.gradients[0];
        if (!at::GradMode::is_enabled())
          return launch_blur({BlurPass::kBiasActFirstBackward,
                              back,
                              activation,
                              dy,
                              {call.saved[1]},
                              {},
                              call.saved[0],
                              call.wanted[1]});
        const at::Tensor dx = activation_backward(back(dy), call.saved[0], call.saved[1], activation);
        return Tensors{dx, call.wanted[1] ? dx.sum({0, 2, 3}, false, real_type(dx)) : at::Tensor()};
      })[0];
}

}  // namespace topgan::ops
