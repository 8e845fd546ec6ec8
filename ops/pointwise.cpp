#include "ops/pointwise.h"

#include "ops/dispatch.h"

namespace topgan::ops {

Slopes slopes_of(const Activation& activation) {
  const auto& [nonlinearity, gain, clamp, alpha] = activation;
  if (nonlinearity == Nonlinearity::kRelu) return {gain, 0, clamp};
  return {gain, nonlinearity == Nonlinearity::kLeakyRelu ? gain * alpha : gain, clamp};
}

KernelOperands::KernelOperands(const at::Tensor& beside, at::ScalarType features)
    : device_(beside.device()), features_(features), real_(real_type(beside)) {}

const at::Tensor& KernelOperands::hold(at::Tensor tensor, at::ScalarType type) {
  check_device_and_type(device_, tensor, type);
  return held_.emplace_back(std::move(tensor));
}

const void* KernelOperands::image(const at::Tensor& tensor) {
  return tensor.defined() ? hold(dense(tensor), features_).const_data_ptr() : nullptr;
}

const void* KernelOperands::rgb(const at::Tensor& tensor) {
  return tensor.defined() ? hold(dense(tensor), real_).const_data_ptr() : nullptr;
}

PerSample KernelOperands::noise(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  return {hold(tensor.contiguous(), real_).const_data_ptr(),
          tensor.dim() == 4 ? tensor.size(2) * tensor.size(3) : 0};
}

PerSample KernelOperands::term(const at::Tensor& tensor, float absent) {
  if (!tensor.defined()) return {nullptr, 0, absent};
  const at::Tensor& rows = hold(tensor.stride(-1) == 1 ? tensor : tensor.contiguous(), real_);
  return {rows.const_data_ptr(), rows.dim() == 2 ? rows.stride(0) : 0};
}

void KernelOperands::style_terms(at::TensorList terms, bool are_gradients, PerSample* target) {
  for (int index = 0; index < kStyleTerms; ++index)
    target[index] = term(terms[index], index == kBias || are_gradients ? 0 : 1);
}

void KernelOperands::colour_terms(const at::Tensor& tensor, PerSample* target) {
  if (!tensor.defined()) return;
  const at::Tensor& rows = hold(tensor.stride(-1) == 1 ? tensor : tensor.contiguous(), real_);
  for (int64_t colour = 0; colour < rows.size(-2); ++colour) {
    target[colour] = {
        static_cast<const char*>(rows.const_data_ptr()) + colour * rows.stride(-2) * rows.element_size(),
        rows.dim() == 3 ? rows.stride(0) : 0};
  }
}

PointwiseResults launch_pointwise(Pointwise args, at::IntArrayRef shape, const at::TensorOptions& options,
                                  const PointwiseOutputs& wanted) {
  const at::ScalarType type = options.dtype().toScalarType();
  const at::TensorOptions real = options.dtype(real_type(type));
  const bool is_image = shape.size() == 4;
  args.type = kernel_type(type);
  args.samples = shape[0];
  args.channels = shape[1];
  args.pixels = is_image ? shape[2] * shape[3] : 1;

  PointwiseResults results;
  const auto format = is_image ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  if (const Fir* fir = wanted.filter) {
    results.filtered = at::empty({shape[0], shape[1], fir->out.height, fir->out.width}, options, format);
    args.filter = fir->arguments({}, results.filtered);
  }
  args.split = backend_for(options.device()).pointwise_split(args);
  if (wanted.signs) {
    results.signs = at::empty({args.samples, args.pixels, sign_bytes(args.type, args.channels)},
                              options.dtype(at::kByte));
    args.signs = results.signs.data_ptr<uint8_t>();
  }
  if (wanted.first) args.outputs[0] = (results.first = at::empty(shape, options, format)).data_ptr();
  if (wanted.second) args.outputs[1] = (results.second = at::empty(shape, options, format)).data_ptr();
  const int64_t groups = args.split.channel_groups;
  if (wanted.rgb) {
    results.rgb = at::empty({groups * args.samples, args.colours, shape[2], shape[3]}, real, format);
    args.rgb_output = results.rgb.data_ptr();
  }
  if (wanted.sums) {
    results.sums = at::empty({args.samples, args.split.chunks, args.term_count, args.channels}, real);
    args.sums = results.sums.data_ptr();
  }
  launch(&Backend::pointwise, options.device(), args);
  if (wanted.rgb && groups > 1)
    results.rgb =
        results.rgb.permute({0, 2, 3, 1}).unflatten(0, {groups, -1}).sum(0).permute({0, 3, 1, 2}).detach();
  return results;
}

}  // namespace topgan::ops
