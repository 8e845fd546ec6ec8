// Tensors to and from the bytes that files hold.
#pragma once

#include <ATen/core/Tensor.h>

#include <string_view>

#include "io/safetensors.h"

namespace topgan::networks {

// A tensor as a file holds it: on the host, in row-major order.
inline at::Tensor stored_form(const at::Tensor& tensor) { return tensor.detach().contiguous().cpu(); }

// The bytes of a tensor in that form.
inline std::string_view bytes_of(const at::Tensor& stored) {
  return {static_cast<const char*>(stored.const_data_ptr()), stored.nbytes()};
}

// A copy of such bytes as a tensor.
at::Tensor tensor_from_bytes(std::string_view bytes, at::IntArrayRef shape, at::ScalarType type);

// A copy of an array of a safetensors file.
at::Tensor tensor_of(const io::ArrayView& array);

// A view of a tensor in its stored_form(), which must outlive it.
io::ArrayView array_of(const at::Tensor& stored);

}  // namespace topgan::networks
