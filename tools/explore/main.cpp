#include "launch/signals.h"
#include "tools/cli/sampling.h"
#include "tools/explore/explorer.h"

namespace topgan::tools {
namespace {

Command explore_command() {
  return {.name = "explore",
          .summary = "Serves a page on which to choose seeds, edit them and join them into a path.",
          .example = "--network=training-runs/00000-photos",
          .flags = {network_flag(),
                    {"port", Flag::Integer{.max = UINT16_MAX},
                     "On 127.0.0.1; 0 takes any free one, as does a default that is taken", "8710"},
                    truncation_flag("0.7"),
                    center_flag(),
                    launch::device_flag(),
                    launch::threads_flag(),
                    cache_dir_flag()}};
}

std::unique_ptr<Server> start_server(const Flags& flags, const Server::Handler& answer) {
  try {
    return std::make_unique<Server>(flags.get<int64_t>("port"), answer);
  } catch (const UserError&) {
    if (flags.is_given("port")) throw;
    return std::make_unique<Server>(0, answer);
  }
}

int explore(const Flags& flags) {
  RenderQueue queue;
  Explorer explorer(flags, prepare_compute(flags), queue);
  const launch::StopSignalCatcher catcher;
  const auto server = start_server(flags, [&](const Request& request) { return explorer.answer(request); });
  std::cout << fmt::format(
                   "Open {1} in a browser. Ctrl-C ends this.\n"
                   "From another machine, first run there: ssh -N -L {0}:127.0.0.1:{0} THIS_MACHINE\n",
                   server->port(), server->address())
            << std::flush;
  queue.serve([] { return launch::stop_signal() != 0; });
  return 0;
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  return tools::run_command(tools::explore_command(), argc, argv, tools::explore);
}
