#include <ATen/Context.h>

#include <cstdlib>

#include "launch/connection.h"

// Recent releases of LibTorch have replaced this class with another of the same interface.
#if __has_include(<torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>)
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using NcclGroup = c10d::ProcessGroupNCCL;
#else
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using NcclGroup = c10d::nccl2::ProcessGroupNCCL;
#endif

namespace topgan::launch {

c10::intrusive_ptr<c10d::Backend> connect_nccl(const c10::intrusive_ptr<c10d::Store>& store,
                                               const WorkerConfig& config) {
  at::globalContext().lazyInitDevice(c10::kCUDA);
  if (config.one_machine) setenv("NCCL_SOCKET_IFNAME", "lo", /*overwrite=*/0);
  // The buckets are reduced during the backward pass, whose kernels must not keep them waiting.
  auto options = NcclGroup::Options::create(/*is_high_priority_stream=*/true);
  // Only this limit notices a GPU that hangs under a living process. It must outlast any save.
  options->timeout = milliseconds(std::max<Seconds>(config.timeout, std::chrono::hours(1)));
  auto nccl = c10::make_intrusive<NcclGroup>(store, config.rank, config.size, std::move(options));
  nccl->setBoundDeviceId(config.device);
  nccl->eagerConnectSingleDevice(config.device);
  return nccl;
}

}  // namespace topgan::launch
