#include "ops/adam.h"

#include "ops/dispatch.h"
#include "ops/reference.h"

namespace topgan::ops {

void adam_update(const AdamTensors& tensors, const AdamStep& step) {
  const auto& [parameters, gradients, moments, non_finite] = tensors;
  for (const at::Tensor& buffer : {parameters, gradients, moments}) {
    TORCH_CHECK(buffer.is_contiguous() && buffer.sizes() == parameters.sizes(),
                "adam_update takes like, flat buffers");
    check_device_and_type(parameters.device(), buffer, real_type(parameters));
  }
  check_device_and_type(parameters.device(), non_finite, at::kLong);
  if (uses_reference()) return reference::adam_update(tensors, step);
  launch(&Backend::adam_update, parameters.device(),
         {kernel_type(parameters.scalar_type()), parameters.numel(), step.learning_rate, step.beta2,
          step.bias_correction(), step.epsilon, parameters.data_ptr(), gradients.data_ptr(),
          moments.data_ptr(), non_finite.data_ptr<int64_t>()});
}

}  // namespace topgan::ops
