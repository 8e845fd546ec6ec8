#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "training/run/console.h"
#include "training/run/log_sink.h"
#include "training/run/output_folder.h"

namespace topgan::training {

// All of a run's sinks as one. A sink that fails is reported and dropped, and training goes on.
class Logs : public LogSink {
 public:
  explicit Logs(Console& console) : console_(console) {}

  // The name is for the warning, which also comes if `open` throws.
  void add(const std::string& name, const std::function<std::unique_ptr<LogSink>()>& open);

  void write_tick(int64_t images_seen, const TickReport& report) override;
  void write_scores(int64_t images_seen, const NamedScores& scores) override;
  void write_picture(int64_t images_seen, const std::string& name, const io::Image& image) override;

 private:
  struct Entry {
    std::string name;
    std::unique_ptr<LogSink> sink;
  };

  void for_each_sink(const std::function<void(LogSink&)>& write);
  bool succeeds(const std::string& name, const std::function<void()>& action);

  Console& console_;
  std::vector<Entry> entries_;
};

// Drops the ticks from the context's on from stats.jsonl and log.txt, and warns where it can't. Their
// statistics move to rewound.jsonl.
void rewind_ticks(const RunFolder& folder, const LoopContext& context, Console& console);

// The tick lines of the console and log.txt. With `topk_batch`, they show k out of it.
std::unique_ptr<LogSink> open_tick_lines(std::optional<int64_t> topk_batch, Console& console);

// stats.jsonl.
std::unique_ptr<LogSink> open_stats_lines(OutputFolder& folder);

// The training time that the folder's last logged tick shows.
double logged_seconds(const RunFolder& folder);

}  // namespace topgan::training
