// The record of each tick, and the places that it goes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "training/run/console.h"
#include "training/run/run_folder.h"
#include "training/statistics.h"

namespace topgan::training {

struct TickReport {
  std::map<std::string, Moments> values;  // By their names in stats.jsonl.

  void set(const std::string& name, double value) { values[name] = {.count = 1, .mean = value}; }
  double mean(const std::string& name) const { return values.at(name).mean; }
};

class LogSink {
 public:
  virtual ~LogSink() = default;

  // Drops the ticks from this one on, which the run is about to go through again.
  virtual void rewind(int64_t tick) = 0;

  // May throw io::WriteError.
  virtual void write(const TickReport& report) = 0;
};

// All of a run's sinks. One that fails is reported, and training goes on.
class Logs {
 public:
  // With `topk_batch`, the tick line shows k out of it.
  Logs(const RunFolder& folder, int64_t first_tick, std::optional<int64_t> topk_batch, Console& console);

  void write(const TickReport& report);

 private:
  struct Entry {
    std::unique_ptr<LogSink> sink;
    bool is_failing = false;
  };

  Console& console_;
  std::vector<Entry> entries_;
};

// The training time that the folder's last logged tick shows.
double logged_seconds(const RunFolder& folder);

}  // namespace topgan::training
