// What a run logs, and the interface of the places that it goes.
#pragma once

#include <map>
#include <string>

#include "io/image.h"
#include "training/statistics.h"

namespace topgan::training {

struct TickReport {
  std::map<std::string, Moments> values;  // By their names in stats.jsonl.

  void set(const std::string& name, double value) { values[name] = {.count = 1, .mean = value}; }
  double mean(const std::string& name) const { return values.at(name).mean; }
};

using NamedScores = std::map<std::string, double>;  // By their keys in metric-NAME.jsonl.

// A sink that throws is not called again.
class LogSink {
 public:
  virtual ~LogSink() = default;

  virtual void write_tick(int64_t images_seen, const TickReport& report) = 0;
  virtual void write_scores(int64_t /*images_seen*/, const NamedScores& /*scores*/) {}
  virtual void write_picture(int64_t /*images_seen*/, const std::string& /*name*/,
                             const io::Image& /*image*/) {}
};

}  // namespace topgan::training
