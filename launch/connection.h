#pragma once

#include <torch/csrc/distributed/c10d/Store.hpp>

#include <memory>

#include "launch/communicator.h"
#include "launch/membership.h"

namespace topgan::launch {

// Waits for the other processes, which find each other through the store, and connects to them.
std::unique_ptr<Communicator> connect(const c10::intrusive_ptr<c10d::Store>& store, const Membership& member);

}  // namespace topgan::launch
