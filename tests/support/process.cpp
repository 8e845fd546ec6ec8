#include "tests/support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

#include "base/text.h"

namespace topgan::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// Only a test that has already failed waits this long.
constexpr auto kPatience = 5min;

bool comes_true(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

std::string contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::vector<std::string> environment_with(std::map<std::string, std::string> added) {
  added.emplace("HF_HUB_OFFLINE", "1");  // Or the default metric would download its network.
  std::vector<std::string> entries;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!added.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : added) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

struct ProcessState {
  char letter = 'X';
  pid_t parent = 0;
  uint64_t start_time = 0;
};

// Fields 3, 4 and 22 of proc_pid_stat(5). Field 2 is a name in brackets, which may hold anything.
ProcessState state_of(pid_t id) {
  const std::string text = contents(fmt::format("/proc/{}/stat", id));
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  ProcessState state;
  fields >> state.letter >> state.parent;
  std::string skipped;
  for (int field = 5; field < 22; ++field) fields >> skipped;
  fields >> state.start_time;
  return state;
}

}  // namespace

// The output goes to a file in memory, since a pipe that nobody reads would block the process.
Process::Process(const Command& command)
    : output_file_(checked(memfd_create("output", MFD_CLOEXEC), "memfd")) {
  checked(fcntl(output_file_, F_SETFL, O_APPEND), "fcntl");
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output_file_, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output_file_, STDERR_FILENO);
  if (!command.folder.empty()) posix_spawn_file_actions_addchdir_np(&files, command.folder.c_str());

  // The tests themselves may run under nohup or in the background, where some signals are ignored.
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_with(command.environment);
  const int error = posix_spawnp(&id_, arguments.at(0).c_str(), &files, &attributes,
                                 null_terminated(arguments).data(), null_terminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    close(output_file_);
    throw std::system_error(error, std::generic_category(), arguments[0]);
  }
}

Process::~Process() {
  kill(-id_, SIGKILL);
  waitpid(id_, nullptr, 0);
  close(output_file_);
}

std::vector<pid_t> Process::children() const {
  std::vector<std::pair<uint64_t, pid_t>> found;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    pid_t candidate = 0;
    if (!(std::istringstream(entry.path().filename()) >> candidate)) continue;
    const ProcessState state = state_of(candidate);
    if (state.parent == id_) found.emplace_back(state.start_time, candidate);
  }
  std::ranges::sort(found);
  std::vector<pid_t> ids(found.size());
  std::ranges::transform(found, ids.begin(), [](const auto& child) { return child.second; });
  return ids;
}

void Process::signal(int number) const { checked(kill(id_, number), "kill"); }

void Process::signal_group(int number) const { checked(kill(-id_, number), "kill"); }

std::string Process::wait_for_line(std::string_view text) {
  std::optional<std::string> line;
  comes_true([&] {
    const bool ended = has_ended();
    std::istringstream unread(output().substr(lines_read_up_to_));
    for (std::string next; !line && std::getline(unread, next) && !unread.eof();) {
      lines_read_up_to_ += next.size() + 1;
      if (next.find(text) != std::string::npos) line = next;
    }
    return line || ended;
  });
  if (!line)
    throw std::runtime_error(fmt::format("No line with \"{}\" came. The output:\n{}", text, output()));
  return *line;
}

Outcome Process::wait() {
  comes_true([&] { return has_ended(); });
  if (!status_) throw std::runtime_error("The process did not end. Its output:\n" + output());
  return {*status_, output()};
}

std::string Process::output() const { return contents(fmt::format("/proc/self/fd/{}", output_file_)); }

// The process is collected only by the destructor, so that its id can't pass to another before that.
bool Process::has_ended() {
  siginfo_t ending{};
  checked(waitid(P_PID, id_, &ending, WEXITED | WNOHANG | WNOWAIT), "waitid");
  if (ending.si_pid != 0) status_ = ending.si_code == CLD_EXITED ? ending.si_status : -ending.si_status;
  return status_.has_value();
}

Outcome run(const Command& command) { return Process(command).wait(); }

bool is_running(pid_t id) {
  const char letter = state_of(id).letter;
  return letter != 'X' && letter != 'Z';
}

void wait_until(const std::function<bool()>& condition) {
  if (!comes_true(condition)) throw std::runtime_error("The awaited condition never held.");
}

int occurrences(std::string_view text, std::string_view part) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

int free_port() {
  const int listener = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  checked(bind(listener, reinterpret_cast<sockaddr*>(&address), length), "bind");
  checked(getsockname(listener, reinterpret_cast<sockaddr*>(&address), &length), "getsockname");
  close(listener);
  return ntohs(address.sin_port);
}

}  // namespace topgan::testing
