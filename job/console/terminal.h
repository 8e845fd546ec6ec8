#pragma once

#include <memory>
#include <string>

namespace topgan::job {

// Standard output and standard error, written by a thread of their own. A terminal paused with Ctrl-S, or a
// pipe that nobody reads, then holds up neither the training nor a stop.
class Terminal {
 public:
  enum class Stream : uint8_t { kOutput, kError };

  Terminal();
  // Waits for all to be written, unless a signal has asked the job to stop.
  ~Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  // Waits for a moment, so that the lines of several processes stay in order while the reader keeps up.
  void write(Stream stream, std::string bytes);

  bool is_behind() const;

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;  // The thread may outlive this object, stuck in a write.
};

}  // namespace topgan::job
