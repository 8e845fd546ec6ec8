#include "inference/device.h"

#include <ATen/Context.h>

#include <iostream>

#include "ops/runtime.h"
#include "ops/self_check.h"

namespace topgan::inference {

void prepare_device(const networks::Compute& compute) {
  at::globalContext().setAllowTF32CuDNN(false);
  if (compute.device.is_cpu()) return;
  const std::string faults = ops::describe_kernel_faults(compute.device, compute.half);
  if (faults.empty()) return;
  std::cerr << "Warning: " + faults +
                   ". Going on with plain LibTorch, which is slower. Please report this.\n";
  ops::set_implementation(ops::Implementation::kReference);
}

}  // namespace topgan::inference
