#include <c10/util/ScopeExit.h>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/headeronly/version.h>

#include <iostream>

#include "launch/backends.h"

namespace topgan::launch {

c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               const Membership& member) {
  using Gloo = c10d::ProcessGroupGloo;
  const auto timeout = milliseconds(std::max<Seconds>(member.timeout, std::chrono::minutes(1)));
  // The default is the interface named by GLOO_SOCKET_IFNAME, or else the address of the host's name.
  auto options = member.one_machine ? Gloo::Options::create(timeout) : Gloo::Options::create_default(timeout);
  if (member.one_machine) options->devices = {Gloo::createDeviceForHostname("127.0.0.1")};
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR == 10
  // This release's Gloo prints a line for each rank that connects, and has no switch for it.
  const auto restore = c10::make_scope_exit([output = std::cout.rdbuf(nullptr)] { std::cout.rdbuf(output); });
#endif
  return c10::make_intrusive<Gloo>(store, member.rank, member.size, std::move(options));
}

}  // namespace topgan::launch
