// What --version prints.
#pragma once

#include <string>

namespace topgan::tools {

// Lines on CUDA, cuDNN, NCCL and the kernels, as this process finds them. Null in a command without tensors,
// which starts quickly because it does not load LibTorch.
[[gnu::weak]] std::string describe_computing();

}  // namespace topgan::tools
