#include "inference/truncation.h"

#include <ATen/ATen.h>

#include "base/random.h"
#include "networks/checkpoint/tensor_bytes.h"

namespace topgan::inference {
namespace {

// Each z comes with −z, which cancels most of the mean's sampling error.
constexpr int64_t kLatentPairs = 128;
constexpr size_t kMostKnownMeans = 4096;  // A path between classes has a new label in every frame.

}  // namespace

TruncationCenter default_center(const networks::Model& model) {
  return model.metadata.contains(networks::kOriginKey) ? TruncationCenter::kGlobal : TruncationCenter::kClass;
}

at::Tensor LabelMeans::of(const at::Tensor& label) {
  const at::Tensor stored = networks::stored_form(label);
  const std::string key(networks::bytes_of(stored));
  if (const auto found = known_.find(key); found != known_.end()) return found->second;

  const at::NoGradGuard no_grad;
  if (!z_.defined()) {
    const at::Tensor half = at::tensor(seeded_normals(0, kLatentPairs * generator_.z_dim()), at::kDouble)
                                .view({kLatentPairs, -1});
    z_ = at::cat({half, -half}).to(generator_.compute().options());
  }
  if (known_.size() == kMostKnownMeans) known_.clear();
  return known_[key] = generator_.map(z_, label.repeat({z_.size(0), 1})).mean(0);
}

}  // namespace topgan::inference
