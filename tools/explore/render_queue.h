// Requests take turns on the one thread that runs the generator, and those that are stale get no turn.
#pragma once

#include <condition_variable>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <string>

namespace topgan::tools {

struct Ticket {
  std::string channel;  // One place on one page. Requests without one never go stale.
  int64_t serial = 0;   // A higher one on the same channel makes this one stale.
  bool is_background = false;
};

class RenderQueue {
 public:
  // Waits until the work has run, and throws what it threw. False if it was dropped. Thread-safe.
  bool run(const Ticket& ticket, std::function<void()> work);

  // Runs the work on the calling thread until `should_stop`. What waits then, or comes later, is dropped.
  void serve(const std::function<bool()>& should_stop);

 private:
  struct Entry {
    Ticket ticket;
    std::packaged_task<void()> task;  // Dropping it breaks its promise.
  };

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::list<Entry> waiting_;
  std::map<std::string, int64_t> newest_serials_;
  bool is_closed_ = false;
};

}  // namespace topgan::tools
