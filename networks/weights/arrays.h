// Tensors to and from the arrays of a safetensors file.
#pragma once

#include <ATen/core/Tensor.h>

#include "io/safetensors.h"

namespace topgan::networks {

// A copy on the host.
at::Tensor tensor_of(const io::ArrayView& array);

// A view of a tensor in its stored_form(), which must outlive it.
io::ArrayView array_of(const at::Tensor& stored);

}  // namespace topgan::networks
