#pragma once

#include "ops/dispatch.h"
#include "tests/accelerator/stand_in.h"
#include "tests/ops/emulator/emulator.h"

namespace topgan::testing {

// Gives the stand-in device the kernels that CUDA has, and counts each launch as an operation. By default the
// CPU's versions do the work, since the emulator is slow.
class KernelScope {
 public:
  explicit KernelScope(const ops::Kernels& kernels = ops::kernels_for(at::kCPU)) {
    served = &kernels;
    counting_.bias_act_chunks = kernels.bias_act_chunks;
    count_launches<&ops::Kernels::bias_act_forward>("bias_act_forward");
    count_launches<&ops::Kernels::bias_act_backward>("bias_act_backward");
    count_launches<&ops::Kernels::upfirdn2d>("upfirdn2d");
    count_launches<&ops::Kernels::warp>("warp");
    count_launches<&ops::Kernels::random_fill>("random_fill");
    count_launches<&ops::Kernels::adam_update>("adam_update");
    count_launches<&ops::Kernels::augment_parameters>("augment_parameters");
    ops::override_kernels(stand_in().type(), &counting_);
  }
  ~KernelScope() { ops::override_kernels(stand_in().type(), nullptr); }
  KernelScope(const KernelScope&) = delete;
  KernelScope& operator=(const KernelScope&) = delete;

 private:
  template <auto kKernel>
  void count_launches(const char* given_name) {
    static const char* const name = given_name;
    counting_.*kKernel = [](const auto& args, ops::Stream stream) {
      run_kernel(name, [args, stream] { (served->*kKernel)(args, stream); });
    };
  }

  static inline const ops::Kernels* served = nullptr;
  ops::Kernels counting_ = ops::emulated::kKernels;
};

}  // namespace topgan::testing
