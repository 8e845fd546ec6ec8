#pragma once

#include "ops/backend/backend.h"

namespace topgan::ops::emulated {

// The CUDA kernels, on memory of the host.
extern const Backend kBackend;

}  // namespace topgan::ops::emulated
