// Real processes for tests. Nothing here passes through a shell.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace topgan::testing {

struct Command {
  std::vector<std::string> arguments;              // The program first; a bare name is looked up in PATH.
  std::map<std::string, std::string> environment;  // Added to the test's own.
  std::filesystem::path folder;                    // The working folder, if not the test's.
};

struct Outcome {
  int status = 0;      // The exit status, or minus the signal that killed the process.
  std::string output;  // Standard output and standard error, as they came.
};

// A running command that leads a process group of its own, which is killed with this object.
// A wait that lasts for minutes throws, with the output so far.
class Process {
 public:
  explicit Process(const Command& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t id() const { return id_; }

  // Its children, oldest first: for a launcher, the workers by rank.
  std::vector<pid_t> children() const;

  void signal(int number) const;
  void signal_group(int number) const;

  // The next whole line that contains `text`. Throws if the process ends without printing one.
  std::string wait_for_line(std::string_view text);

  Outcome wait();

  // What it has printed so far.
  std::string output() const;

 private:
  bool has_ended();

  int output_file_;
  pid_t id_ = 0;
  size_t lines_read_up_to_ = 0;
  std::optional<int> status_;
};

Outcome run(const Command& command);

// False for a process that has ended, even if nobody has collected its status yet.
bool is_running(pid_t id);

// Polls until the condition holds. Throws after minutes.
void wait_until(const std::function<bool()>& condition);

// How often `part` occurs in `text`.
int occurrences(std::string_view text, std::string_view part);

// A TCP port on loopback that was free a moment ago.
int free_port();

}  // namespace topgan::testing
