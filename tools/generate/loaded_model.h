#pragma once

#include "inference/factors.h"
#include "networks/checkpoint/model.h"

namespace topgan::tools {

// A model's generator, and what else its file says.
class LoadedModel {
 public:
  LoadedModel(networks::Model model, const networks::Compute& compute)
      : generator_(networks::load_generator(model, compute)), description_(std::move(model)) {
    description_.tensors.clear();
  }

  const networks::Generator& generator() const { return *generator_; }
  const networks::Model& description() const { return description_; }  // Without tensors.

  // Worked out at the first call.
  const at::Tensor& directions() {
    if (!directions_.defined()) directions_ = inference::factorize(*generator_);
    return directions_;
  }

 private:
  std::unique_ptr<networks::Generator> generator_;
  networks::Model description_;
  at::Tensor directions_;
};

}  // namespace topgan::tools
