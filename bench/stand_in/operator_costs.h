// What one call of a LibTorch operator would cost a GPU.
#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>

#include <span>
#include <string>

namespace topgan::bench {

struct OperatorCost {
  int64_t launches = 1;
  int64_t bytes = 0;
  int64_t flops = 0;  // Of a direct convolution or a matrix product.
  std::string number_type;
};

OperatorCost cost_of(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments,
                     std::span<const c10::IValue> results);

// Replaces the arguments of convolution or convolution_backward by uninitialised results.
void allocate_convolution_results(const c10::FunctionSchema& schema, torch::jit::Stack& stack);

}  // namespace topgan::bench
