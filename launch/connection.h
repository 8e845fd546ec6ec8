// The communicator over c10d.
#pragma once

#include <c10/util/intrusive_ptr.h>

#include <memory>

#include "launch/communicator.h"
#include "launch/placement.h"

namespace c10d {
class Backend;
class Store;
}  // namespace c10d

namespace topgan::launch {

// Waits for the other processes, which find each other through the store, and connects to them.
std::unique_ptr<Communicator> connect(const c10::intrusive_ptr<c10d::Store>& store,
                                      const WorkerConfig& config);

// Its two backends, each confined to one source file. Both return when all processes are connected.
c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               const WorkerConfig& config);

// Only in a build with CUDA.
c10::intrusive_ptr<c10d::Backend> connect_nccl(const c10::intrusive_ptr<c10d::Store>& store,
                                               const WorkerConfig& config);

}  // namespace topgan::launch
