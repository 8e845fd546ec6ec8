// LibTorch contains Gloo, but ships none of its headers, which ProcessGroupGloo.hpp needs. So the build gives
// it empty ones, and this file alone declares the few names that it uses. Every object of these types is
// made, used and destroyed inside LibTorch.
//
// The compiler can't tell whether the declarations still suit a release, so cmake/Environment.cmake refuses
// any that is newer than the last one checked.
#include <c10/util/ScopeExit.h>
#include <torch/headeronly/version.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include "launch/connection.h"

namespace gloo {

class Context {
 public:
  void setTimeout(std::chrono::milliseconds timeout);  // NOLINT(readability-identifier-naming)
};

namespace transport {
class Device;
class UnboundBuffer {};
}  // namespace transport

namespace rendezvous {
class Store {
 public:
  virtual ~Store() = default;
  virtual void set(const std::string& key, const std::vector<char>& value) = 0;
  virtual std::vector<char> get(const std::string& key) = 0;
  virtual void wait(const std::vector<std::string>& keys) = 0;
  virtual void wait(const std::vector<std::string>& keys, const std::chrono::milliseconds& timeout) = 0;
};
}  // namespace rendezvous

}  // namespace gloo

#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

namespace topgan::launch {

c10::intrusive_ptr<c10d::Backend> connect_gloo(const c10::intrusive_ptr<c10d::Store>& store,
                                               const WorkerConfig& config) {
  using Gloo = c10d::ProcessGroupGloo;
  const auto timeout = milliseconds(std::max<Seconds>(config.timeout, std::chrono::minutes(1)));
  // The default is the interface named by GLOO_SOCKET_IFNAME, or else the address of the host's name.
  auto options = config.one_machine ? Gloo::Options::create(timeout) : Gloo::Options::create_default(timeout);
  if (config.one_machine) options->devices = {Gloo::createDeviceForHostname("127.0.0.1")};
#if TORCH_VERSION_MAJOR == 2 && TORCH_VERSION_MINOR == 10
  // This release's Gloo prints a line for each rank that connects, and has no switch for it.
  const auto restore = c10::make_scope_exit([output = std::cout.rdbuf(nullptr)] { std::cout.rdbuf(output); });
#endif
  return c10::make_intrusive<Gloo>(store, config.rank, config.size, std::move(options));
}

}  // namespace topgan::launch
