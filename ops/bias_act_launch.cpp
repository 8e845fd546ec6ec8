#include "ops/bias_act_launch.h"

#include "ops/dispatch.h"

namespace topgan::ops {
namespace {

// A call's tensors in the layouts that the kernels read, alive for as long as this is.
class PreparedCall {
 public:
  explicit PreparedCall(const BiasActCall& call) : x_(dense(call.x)) {
    const int64_t samples = x_.size(0);
    const int64_t channels = x_.size(1);
    const int64_t pixels = x_.dim() == 4 ? x_.size(2) * x_.size(3) : 1;
    const BiasActTerms& terms = call.terms;
    problem_ = {.type = kernel_type(x_),
                .samples = samples,
                .pixels = pixels,
                .channels = channels,
                .chunks = kernels_for(x_.device()).bias_act_chunks(samples, pixels, channels),
                .activation = call.activation,
                .x = x_.const_data_ptr(),
                .scale = term(terms.scale),
                .bias = term(terms.bias),
                .noise = term(terms.noise),
                .noise_stride = terms.noise.defined() && terms.noise.dim() == 4 ? pixels : 0,
                .noise_strength = term(terms.noise_strength),
                .outputs = std::max(1, static_cast<int>(call.output_scales.size()))};
    for (size_t i = 0; i < call.output_scales.size(); ++i)
      problem_.output_scales[i] = term(call.output_scales[i]);
    // A clipped output holds the clamp as its type rounds it, which may be a little less.
    if (call.from_output && x_.scalar_type() == at::kHalf) round_clamp<at::Half>();
    if (call.from_output && x_.scalar_type() == at::kBFloat16) round_clamp<at::BFloat16>();
  }

  const BiasActProblem& problem() const { return problem_; }
  at::Tensor empty_image() const { return empty_dense(x_, x_.sizes()); }
  const void* image(const at::Tensor& tensor) {
    return memory_beside(x_, held_.emplace_back(dense(tensor)), x_.scalar_type());
  }

 private:
  const void* term(const at::Tensor& tensor) {
    return tensor.defined() ? memory_beside(x_, held_.emplace_back(tensor.contiguous()), real_type(x_))
                            : nullptr;
  }

  template <class Half>
  void round_clamp() {
    problem_.activation.clamp = static_cast<float>(Half(static_cast<float>(problem_.activation.clamp)));
  }

  at::Tensor x_;
  c10::SmallVector<at::Tensor, 8> held_;
  BiasActProblem problem_{};
};

}  // namespace

std::vector<at::Tensor> launch_forward(const BiasActCall& call) {
  const PreparedCall prepared(call);
  BiasActForward args{prepared.problem()};
  std::vector<at::Tensor> outputs;
  outputs.reserve(args.problem.outputs);
  for (int i = 0; i < args.problem.outputs; ++i)
    args.y[i] = outputs.emplace_back(prepared.empty_image()).data_ptr();
  launch(&Kernels::bias_act_forward, call.x, args);
  return outputs;
}

BiasActGradients launch_backward(const BiasActCall& call, const std::vector<at::Tensor>& dy, bool want_dx,
                                 bool want_sums) {
  PreparedCall prepared(call);
  BiasActBackward args{prepared.problem(), call.from_output};
  const BiasActProblem& problem = args.problem;
  for (int i = 0; i < problem.outputs; ++i) args.dy[i] = prepared.image(dy[i]);
  BiasActGradients result;
  if (want_dx) {
    result.dx = prepared.empty_image();
    args.dx = result.dx.data_ptr();
  }
  if (want_sums) {
    result.sums =
        at::empty({problem.samples, problem.chunks, call.from_output ? 1 : kBiasActSums, problem.channels},
                  call.x.options().dtype(real_type(call.x)));
    args.sums = result.sums.data_ptr();
  }
  launch(&Kernels::bias_act_backward, call.x, args);
  return result;
}

}  // namespace topgan::ops
