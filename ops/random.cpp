#include "ops/random.h"

#include "ops/dispatch.h"

namespace topgan::ops {

at::Tensor keyed_random(Distribution distribution, uint64_t key, const at::Tensor& step, int64_t first_sample,
                        at::IntArrayRef shape) {
  if (uses_reference() && !step.is_cpu()) {
    return keyed_random(distribution, key, step.cpu(), first_sample, shape).to(step.device());
  }
  const at::Tensor values = at::empty(shape, step.options().dtype(at::kFloat));
  launch(&Backend::random_fill, values.device(),
         {distribution, key, step.const_data_ptr<int64_t>(), first_sample, values.size(0),
          c10::multiply_integers(shape.slice(1)), values.data_ptr<float>()});
  return values;
}

}  // namespace topgan::ops
