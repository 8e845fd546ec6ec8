#include "training/run/logs.h"

#include <nlohmann/json.hpp>

#include <fstream>

#include "base/machine.h"
#include "io/files.h"
#include "training/options/schedule.h"
#include "training/run/plan.h"

namespace topgan::training {
namespace {

// The mean of a value in a line of stats.jsonl; nothing if the line is damaged.
std::optional<double> logged_mean(const std::string& line, const char* name) {
  try {
    return nlohmann::json::parse(line).at(name).at("mean").get<double>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

class TickLines : public LogSink {
 public:
  TickLines(std::optional<int64_t> topk_batch, Console& console)
      : topk_batch_(topk_batch), console_(console) {}

  void write_tick(int64_t /*images_seen*/, const TickReport& report) override {
    std::string line = formatted(
        "tick %-5.0f kimg %-8.1f time %-12s sec/tick %-7.1f sec/kimg %-7.2f maintenance %-6.1f cpumem %-6.2f "
        "gpumem %-6.2f augment %.3f",
        report.mean("Progress/tick"), report.mean("Progress/kimg"),
        duration_text(report.mean("Timing/total_sec")).c_str(), report.mean("Timing/sec_per_tick"),
        report.mean("Timing/sec_per_kimg"), report.mean("Timing/maintenance_sec"),
        report.mean("Resources/cpu_mem_gb"), report.mean("Resources/peak_gpu_mem_gb"),
        report.mean("Progress/augment"));
    if (topk_batch_) line += concat(" topk ", report.mean("Progress/topk_k"), "/", *topk_batch_);
    console_.say(line);
  }

 private:
  std::optional<int64_t> topk_batch_;
  Console& console_;
};

class StatsLines : public LogSink {
 public:
  explicit StatsLines(OutputFolder& folder) : folder_(folder) {}

  void write_tick(int64_t /*images_seen*/, const TickReport& report) override {
    nlohmann::json line;
    for (const auto& [name, moments] : report.values) {
      line[name] = {{"num", moments.count}, {"mean", moments.mean}, {"std", moments.deviation}};
    }
    line["timestamp"] = wall_clock();
    folder_.append(std::string(kStatsName), line.dump());
  }

 private:
  OutputFolder& folder_;
};

}  // namespace

void Logs::add(const std::string& name, const std::function<std::unique_ptr<LogSink>()>& open) {
  succeeds(name, [&] { entries_.push_back({name, open()}); });
}

void Logs::write_tick(int64_t images_seen, const TickReport& report) {
  for_each_sink([&](LogSink& sink) { sink.write_tick(images_seen, report); });
}

void Logs::write_scores(int64_t images_seen, const NamedScores& scores) {
  for_each_sink([&](LogSink& sink) { sink.write_scores(images_seen, scores); });
}

void Logs::write_picture(int64_t images_seen, const std::string& name, const io::Image& image) {
  for_each_sink([&](LogSink& sink) { sink.write_picture(images_seen, name, image); });
}

void Logs::for_each_sink(const std::function<void(LogSink&)>& write) {
  std::erase_if(entries_,
                [&](const Entry& entry) { return !succeeds(entry.name, [&] { write(*entry.sink); }); });
}

bool Logs::succeeds(const std::string& name, const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const std::exception& error) {
    console_.warn(concat("Training goes on without ", name, ". ", error.what()));
    return false;
  }
}

void rewind_ticks(const RunFolder& folder, const LoopContext& context, Console& console) {
  const int64_t first_tick = context.tick;
  const auto warn_if_failing = [&](const auto& rewind) {
    try {
      rewind();
    } catch (const UserError& error) {
      console.warn(concat("The logs were not rewound in full. ", error.what()));
    }
  };
  warn_if_failing([&] {
    std::vector<std::string> removed = remove_lines(folder.stats_path(), [&](const std::string& line) {
      const auto logged = logged_mean(line, "Progress/tick");
      return !logged || *logged >= static_cast<double>(first_tick);
    });
    // The unfinished tick of a stop is not trained again.
    std::erase_if(removed, [&](const std::string& line) {
      return logged_mean(line, "Progress/kimg") == kimg_of(context.images_seen);
    });
    if (!removed.empty()) LogFile(folder.rewound_path()).append(join(removed, "\n"));
  });
  warn_if_failing([&] {
    remove_lines(folder.log_path(), [&](const std::string& line) {
      std::string word;
      int64_t number = 0;
      return (std::istringstream(line) >> word >> number) && word == "tick" && number >= first_tick;
    });
  });
}

std::unique_ptr<LogSink> open_tick_lines(std::optional<int64_t> topk_batch, Console& console) {
  return std::make_unique<TickLines>(topk_batch, console);
}

std::unique_ptr<LogSink> open_stats_lines(OutputFolder& folder) {
  return std::make_unique<StatsLines>(folder);
}

double logged_seconds(const RunFolder& folder) {
  std::ifstream file(folder.stats_path());
  std::string last;
  for (std::string line; std::getline(file, line);) last = line;
  return logged_mean(last, "Timing/total_sec").value_or(0);
}

}  // namespace topgan::training
