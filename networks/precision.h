// The names of the types that the high-resolution blocks can compute in.
#pragma once

#include <c10/core/ScalarType.h>

#include <map>
#include <string>

#include "base/flags.h"

namespace topgan::networks {

inline Flag precision_flag() {
  return {"precision", Flag::Choice{{"fp32", "bf16", "fp16"}},
          "Of the largest blocks, by default fp16 on a GPU only"};
}

inline std::string default_precision(bool on_gpu) { return on_gpu ? "fp16" : "fp32"; }

inline c10::ScalarType type_of_precision(const std::string& name) {
  const std::map<std::string, c10::ScalarType> types = {
      {"fp32", c10::kFloat}, {"bf16", c10::kBFloat16}, {"fp16", c10::kHalf}};
  return types.at(name);
}

}  // namespace topgan::networks
