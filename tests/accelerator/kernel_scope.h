#pragma once

#include "ops/dispatch.h"
#include "tests/accelerator/stand_in.h"
#include "tests/ops/emulator/emulator.h"

namespace topgan::testing {

// Gives the stand-in device the kernels that CUDA has, and counts each launch as an operation. By default the
// CPU's versions do the work, since the emulator is slow.
class KernelScope {
 public:
  explicit KernelScope(const ops::Backend& kernels = ops::backend_for(at::kCPU)) {
    served = &kernels;
    counting_.bias_act_chunks = kernels.bias_act_chunks;
    count_launches<&ops::Backend::bias_act_forward>("bias_act_forward");
    count_launches<&ops::Backend::bias_act_backward>("bias_act_backward");
    count_launches<&ops::Backend::upfirdn2d>("upfirdn2d");
    count_launches<&ops::Backend::warp>("warp");
    count_launches<&ops::Backend::random_fill>("random_fill");
    count_launches<&ops::Backend::adam_update>("adam_update");
    count_launches<&ops::Backend::augment_parameters>("augment_parameters");
    ops::override_backend(stand_in().type(), &counting_);
  }
  ~KernelScope() { ops::override_backend(stand_in().type(), nullptr); }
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

  static inline const ops::Backend* served = nullptr;
  ops::Backend counting_ = ops::emulated::kBackend;
};

}  // namespace topgan::testing
