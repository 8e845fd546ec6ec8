// How all that watches a run learns of it, so that the loop knows no files.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/image.h"
#include "training/loop_context.h"
#include "training/losses/statistics.h"

namespace topgan::training {

struct TickReport {
  std::map<std::string, Moments> values;  // By their names in stats.jsonl.
  int64_t images = 0;                     // Since the last report.
  bool is_complete = true;                // Or else the run ends within the tick.

  void set(const std::string& name, double value) { values[name] = {.count = 1, .mean = value}; }
  double mean(const std::string& name) const { return values.at(name).mean; }
};

using NamedScores = std::map<std::string, double>;  // By their keys in metric-NAME.jsonl.

// It changes nothing in the training, but what it throws ends the run.
class Monitor {
 public:
  virtual ~Monitor() = default;

  // From the loop, in this order.
  virtual void on_start(const LoopContext& /*context*/) {}
  virtual void on_tick_start(const LoopContext& /*context*/) {}
  virtual void on_iteration(const LoopContext& /*context*/) {}  // Must not wait for the device.
  virtual void add_measurements(TickReport& /*report*/) {}
  virtual void on_tick(const LoopContext& /*context*/, const TickReport& /*report*/) {}
  virtual void on_finish(const LoopContext& /*context*/) {}  // At the run's goal, before its last save.

  // Whether the tick that has just ended must be saved. Every process must give the same answer.
  virtual bool needs_snapshot() const { return false; }
  virtual void on_save(const LoopContext& /*context*/) {}
  virtual void on_end(const LoopContext& /*context*/) {}  // After the last save, at the goal or at a stop.

  // From other monitors.
  virtual void on_scores(const LoopContext& /*context*/, const NamedScores& /*scores*/) {}
  virtual void on_picture(const LoopContext& /*context*/, const std::string& /*name*/,
                          const io::Image& /*image*/) {}
};

// A process's monitors, which learn of each event in the order in which they were added.
class Monitors {
 public:
  template <class Kind>
  Kind& add(std::unique_ptr<Kind> monitor) {
    Kind& added = *monitor;
    monitors_.push_back(std::move(monitor));
    return added;
  }

  // As in notify(&Monitor::on_save, context).
  template <class Event, class... Args>
  void notify(Event event, Args&&... args) const {
    for (const auto& monitor : monitors_) ((*monitor).*event)(args...);
  }

  bool needs_snapshot() const { return std::ranges::any_of(monitors_, &Monitor::needs_snapshot); }

 private:
  std::vector<std::unique_ptr<Monitor>> monitors_;
};

}  // namespace topgan::training
