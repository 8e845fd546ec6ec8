#pragma once

#include "bench/stand_in/stand_in.h"
#include "ops/dispatch.h"

namespace topgan::bench {

// Gives the stand-in device the kernels that CUDA has, and counts each launch and its bytes. The given
// kernels do the work.
class KernelScope {
 public:
  explicit KernelScope(const ops::Backend& kernels = ops::backend_for(at::kCPU));
  ~KernelScope();
  KernelScope(const KernelScope&) = delete;
  KernelScope& operator=(const KernelScope&) = delete;

 private:
  ops::Backend counting_{};

  // For CountingOnly: it divides work as the CUDA kernels do, and has none.
  const ops::Backend& cuda_geometry_only();
};

// For CountingOnly: it divides work as the CUDA kernels do, and has none.
const ops::Backend& cuda_geometry_only();

}  // namespace topgan::bench
