// What truncation pulls a latent towards.
#pragma once

#include <map>
#include <string>

#include "networks/checkpoint/model.h"

namespace topgan::inference {

enum class TruncationCenter : uint8_t {
  kClass,   // The mean w for the picture's label.
  kGlobal,  // w_avg, the mean over all labels. Without labels the two are the same.
};

// A model from another trainer keeps that trainer's rule, so that its seeds keep their pictures.
TruncationCenter default_center(const networks::Model& model);

// The mean w for any label vector. The same latents serve every label, so it changes smoothly along a path.
// python/topgan/networks.py must use these latents too.
class LabelMeans {
 public:
  // The generator must outlive this object.
  explicit LabelMeans(const networks::Generator& generator) : generator_(generator) {}

  // [label_dim] to [w_dim], on the device.
  at::Tensor of(const at::Tensor& label);

 private:
  const networks::Generator& generator_;
  at::Tensor z_;                             // Made at the first call.
  std::map<std::string, at::Tensor> known_;  // By the label's bytes.
};

}  // namespace topgan::inference
