#pragma once

#include "networks/parameters.h"

namespace topgan::inference {

// Readies the process to make the same pictures on this device as on any other. It turns cuDNN's TF32 off,
// and checks a GPU's kernels: if one is wrong, it warns on standard error and turns to the references.
void prepare_device(const networks::Compute& compute);

}  // namespace topgan::inference
