#include "training/run/logs.h"

#include <nlohmann/json.hpp>

#include <chrono>
#include <fstream>

#include "io/files.h"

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
  TickLines(const RunFolder& folder, std::optional<int64_t> topk_batch, Console& console)
      : log_(folder.log_path()), topk_batch_(topk_batch), console_(console) {}

  void rewind(int64_t tick) override {
    log_.remove_lines([&](const std::string& line) {
      std::string word;
      int64_t number = 0;
      return (std::istringstream(line) >> word >> number) && word == "tick" && number >= tick;
    });
  }

  void write(const TickReport& report) override {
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
  LogFile log_;
  std::optional<int64_t> topk_batch_;
  Console& console_;
};

class StatsLines : public LogSink {
 public:
  explicit StatsLines(const RunFolder& folder) : file_(folder.stats_path()) {}

  void rewind(int64_t tick) override {
    file_.remove_lines([&](const std::string& line) {
      const auto logged = logged_mean(line, "Progress/tick");
      return !logged || *logged >= static_cast<double>(tick);
    });
  }

  void write(const TickReport& report) override {
    nlohmann::json line;
    for (const auto& [name, moments] : report.values) {
      line[name] = {{"num", moments.count}, {"mean", moments.mean}, {"std", moments.deviation}};
    }
    line["timestamp"] =
        std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
    file_.append(line.dump());
  }

 private:
  LogFile file_;
};

}  // namespace

Logs::Logs(const RunFolder& folder, int64_t first_tick, std::optional<int64_t> topk_batch, Console& console)
    : console_(console) {
  entries_.push_back({std::make_unique<StatsLines>(folder)});
  entries_.push_back({std::make_unique<TickLines>(folder, topk_batch, console)});
  for (const Entry& entry : entries_) entry.sink->rewind(first_tick);
}

void Logs::write(const TickReport& report) {
  for (Entry& entry : entries_) {
    try {
      entry.sink->write(report);
      entry.is_failing = false;
    } catch (const io::WriteError& error) {
      if (!std::exchange(entry.is_failing, true)) console_.warn(error.what());
    }
  }
}

double logged_seconds(const RunFolder& folder) {
  std::ifstream file(folder.stats_path());
  std::string last;
  for (std::string line; std::getline(file, line);) last = line;
  return logged_mean(last, "Timing/total_sec").value_or(0);
}

}  // namespace topgan::training
