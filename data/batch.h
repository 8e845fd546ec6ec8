// Pictures and labels as training takes them.
#pragma once

#include <ATen/ATen.h>

namespace topgan::data {

// One process's share of a batch of real images, on the device. `share_of` gives its global indices.
struct RealBatch {
  at::Tensor images;  // [n, C, H, W], best channels-last: bytes, or reals in [−1, 1].
  at::Tensor labels;  // [n, label_dim], or undefined.
};

// The labels of all items of a training set.
struct LabelTable {
  at::Tensor values;  // Class numbers [M] in int64, vectors [M, label_dim], or undefined without labels.
  int64_t label_dim = 0;

  // The label vectors [N, label_dim] of the items [N]; undefined without labels.
  at::Tensor lookup(const at::Tensor& items, at::ScalarType type) const {
    if (!values.defined()) return {};
    const at::Tensor chosen = values.index_select(0, items);
    if (chosen.dim() == 2) return chosen.to(type);
    // at::one_hot would read the classes back to check them.
    return chosen.unsqueeze(1).eq(at::arange(label_dim, chosen.options())).to(type);
  }
};

}  // namespace topgan::data
