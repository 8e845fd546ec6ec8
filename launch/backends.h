// c10d's two backends, each confined to one source file. Both return when all processes are connected.
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "launch/membership.h"

namespace topgan::launch {

c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               const Membership& member);

// Only in a build with CUDA.
c10::intrusive_ptr<c10d::Backend> connect_nccl(const c10::intrusive_ptr<c10d::Store>& store,
                                               const Membership& member);

}  // namespace topgan::launch
