#pragma once

#include <ATen/core/function_schema.h>

namespace topgan::mock {

// Counts the bytes of one call of a LibTorch operator, and the FLOPs of a direct convolution or a matrix
// product.
void count_cost(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments,
                c10::ArrayRef<c10::IValue> results);

}  // namespace topgan::mock
