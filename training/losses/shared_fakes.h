// The fakes of G's step as a discriminator received them, kept for that discriminator's own step. It then
// runs neither G, nor the augmentation, nor its frozen part on fakes.
#pragma once

#include <mutex>

#include "data/batch.h"
#include "training/losses/micro_batch.h"

namespace topgan::training {

// They lie in one buffer, whose address a recorded graph can rely on.
class SharedFakes {
 public:
  explicit SharedFakes(data::Share own) : own_(own) {}

  // Several threads may call it at once, for different samples.
  void keep(MicroBatch micro_batch, const at::Tensor& inputs) {
    std::call_once(is_allocated_, [&] {
      std::vector<int64_t> shape = inputs.sizes().vec();
      shape[0] = own_.count;
      buffer_ = inputs.new_empty(shape);
    });
    of(micro_batch).copy_(inputs.detach());
  }

  at::Tensor of(MicroBatch micro_batch) const {
    return buffer_.narrow(0, micro_batch.first - own_.first, micro_batch.count);
  }

 private:
  data::Share own_;
  std::once_flag is_allocated_;
  at::Tensor buffer_;
};

}  // namespace topgan::training
