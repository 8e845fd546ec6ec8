#include "launch/meeting.h"

#include <c10/util/Logging.h>
#include <c10/util/ScopeExit.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>
#include <torch/version.h>

#include <regex>
#include <utility>

#include "base/user_error.h"
#include "launch/ending.h"
#include "launch/system_call.h"

namespace topgan::launch {
namespace {

// Left to itself, the store listens on every interface.
int loopback_socket(uint16_t port) {
  const int listener = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  const int on = 1;
  checked(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on), "setsockopt");
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  checked(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  return listener;
}

// torchrun's store is up before its workers. Before PyTorch 2.5 it hangs up on LibTorch's greeting, which the
// client takes for a busy server and tries again until its timeout.
void check_torchruns_store(const ClusterSeat& seat) {
  constexpr std::chrono::seconds kPatience{3};
  // The client would log its timeout, with a stack trace.
  const auto restore = c10::make_scope_exit(
      [level = std::exchange(FLAGS_caffe2_log_level, c10::GLOG_FATAL)] { FLAGS_caffe2_log_level = level; });
  try {
    const c10d::TCPStore probe(
        seat.host, {.port = static_cast<uint16_t>(seat.port), .waitWorkers = false, .timeout = kPatience});
  } catch (const c10::DistError& error) {
    // Any other failure may pass, and is left to the connection that waits longer.
    if (!std::regex_search(message_of(error), std::regex("got 0 bytes|reset by peer|Broken pipe"))) return;
    throw UserError("This torchrun is too old: its store, at port ", seat.port, " of ", seat.host,
                    ", hangs up on LibTorch " TORCH_VERSION ", as those before PyTorch 2.5 do. ",
                    "Use a newer torchrun, or srun, or on one machine --gpus without either.");
  }
}

c10::intrusive_ptr<c10d::Store> open_tcp_store(const ClusterSeat& seat, Seconds timeout) {
  if (seat.starter_serves_port) check_torchruns_store(seat);
  const bool on_loopback = seat.one_machine && !seat.starter_serves_port;
  const std::string host = on_loopback ? "127.0.0.1" : seat.host;
  c10d::TCPStoreOptions options{.port = static_cast<uint16_t>(seat.port),
                                .isServer = seat.rank == 0 && !seat.starter_serves_port,
                                .waitWorkers = false,
                                .timeout = milliseconds(timeout)};
  try {
    if (options.isServer && on_loopback) options.masterListenFd = loopback_socket(options.port);
    return c10::make_intrusive<c10d::TCPStore>(host, options);
  } catch (const std::exception& error) {
    if (!options.isServer) throw;
    throw UserError("Port ", seat.port, " of ", host, " can't be served (", message_of(error),
                    "). Set MASTER_PORT to a free port.");
  }
}

std::string ticket_key(int rank) { return concat("ticket/", rank); }
std::string welcome_key(const std::string& ticket) { return "welcome/" + ticket; }

}  // namespace

Meeting::Meeting(const ClusterSeat& seat, Seconds timeout)
    : store_(c10::make_intrusive<c10d::PrefixStore>("topgan", open_tcp_store(seat, timeout))) {
  if (seat.rank == 0) {
    attempt_ = store_->add("attempts", 1) - 1;
  } else {
    const std::string ticket = std::to_string(store_->add("tickets", 1));
    store_->set(ticket_key(seat.rank), ticket);
    attempt_ = std::stoll(store_->get_to_str(welcome_key(ticket)));
  }
}

void Meeting::welcome(int rank) {
  if (store_->check({ticket_key(rank)})) {
    store_->set(welcome_key(store_->get_to_str(ticket_key(rank))), std::to_string(attempt_));
  }
}

c10::intrusive_ptr<c10d::Store> Meeting::open_store() const {
  return c10::make_intrusive<c10d::PrefixStore>(concat("attempt/", attempt_), store_->clone());
}

}  // namespace topgan::launch
