#include "ops/out_of_memory.h"

#include "base/user_error.h"

namespace topgan::ops {

// LibTorch has an error type only for its own GPU allocator.
std::optional<std::string> describe_out_of_memory(const std::exception& error, c10::Device device) {
  if (dynamic_cast<const UserError*>(&error) != nullptr) return {};  // It has its own advice.
  const auto says = [message = std::string_view(error.what())](const char* words) {
    return message.find(words) != std::string_view::npos;
  };
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
      dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr || says("can't allocate memory") ||
      says("out of memory")) {
    return concat("ran out of memory on ", device);
  }
  // LibTorch passes over each cuDNN engine whose workspace it can't allocate, and so may be left with none.
  for (const char* words : {"unable to find an engine", "CUBLAS_STATUS_ALLOC_FAILED",
                            "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"}) {
    if (says(words)) return concat("probably ran out of memory on ", device, " (\"", words, "\")");
  }
  return {};
}

}  // namespace topgan::ops
