#include <ATen/Context.h>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include <cstdlib>

#include "launch/backends.h"

namespace topgan::launch {

c10::intrusive_ptr<c10d::Backend> connect_nccl(const c10::intrusive_ptr<c10d::Store>& store,
                                               const Membership& member) {
  at::globalContext().lazyInitDevice(c10::kCUDA);  // No tensor has done so yet.
  if (member.one_machine) setenv("NCCL_SOCKET_IFNAME", "lo", /*overwrite=*/0);
  // The buckets are reduced during the backward pass, whose kernels must not keep them waiting.
  auto options = c10d::ProcessGroupNCCL::Options::create(/*is_high_priority_stream=*/true);
  // Only this limit notices a GPU that hangs under a living process. It must outlast any save.
  options->timeout = milliseconds(std::max<Seconds>(member.timeout, std::chrono::hours(1)));
  auto nccl =
      c10::make_intrusive<c10d::ProcessGroupNCCL>(store, member.rank, member.size, std::move(options));
  nccl->setBoundDeviceId(member.device);
  nccl->eagerConnectSingleDevice(member.device);
  return nccl;
}

}  // namespace topgan::launch
