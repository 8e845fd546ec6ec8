#include "training/run/reporter.h"

#include <ATen/DeviceAccelerator.h>
#include <unistd.h>

#include <chrono>
#include <fstream>

#include "io/files.h"
#include "launch/signals.h"
#include "training/options/schedule.h"
#include "training/run/disk_use.h"
#include "training/run/grid.h"
#include "training/run/health.h"
#include "training/run/logs.h"

namespace topgan::training {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kGibibyte = 1 << 30;

double seconds_between(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

double resident_bytes() {
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

// Since the last call.
double peak_gpu_bytes(at::Device device) {
  if (!device.is_cuda()) return 0;
  const auto peak = at::accelerator::getDeviceStats(device.index()).allocated_bytes.front().peak;
  at::accelerator::resetPeakStats(device.index());
  return static_cast<double>(peak);
}

class FolderReporter : public Reporter {
 public:
  FolderReporter(const Plan& plan, const Recipe& recipe, const Trainer& trainer, const TrainingSet& set,
                 Console& console)
      : trainer_(trainer),
        console_(console),
        folder_(plan.folder),
        total_images_(Schedule(plan.settings.flags()).total_images),
        earlier_seconds_(logged_seconds(folder_)),
        logs_(folder_, plan.context.tick,
              plan.settings.given.is_given("topk") ? std::optional(recipe.batch) : std::nullopt, console),
        grid_(set, trainer.averaged_generator(), recipe.seed),
        health_(recipe.ada),
        logged_images_(plan.context.images_seen),
        drawn_images_(plan.context.images_seen) {
    report_disk_use(plan, trainer.state(), grid_.bytes(), console);
    if (plan.start != Start::kContinueInPlace) {
      write_grid(folder_.path() / "reals.png", grid_.reals());
      write_fakes(folder_.path() / "fakes_init.png");
    }
  }

  void show_progress(const LoopContext& context) override {
    console_.show_progress("Training", context.images_seen, total_images_);
  }

  void log_tick(const LoopContext& context) override {
    if (context.images_seen == logged_images_) return;
    // Reading the statistics waits for the device, so the clock is read after it.
    TickReport report{read_statistics(context.tick_statistics)};
    tick_end_ = Clock::now();
    add_timing(report, context.images_seen - logged_images_);
    report.set("Progress/tick", static_cast<double>(context.tick));
    report.set("Progress/kimg", kimg_of(context.images_seen));
    report.set("Progress/augment", context.augment_p.item<double>());
    report.set("Progress/topk_k", static_cast<double>(context.topk_k));
    report.set("Progress/diversity", grid_.diversity());
    report.set("Resources/cpu_mem_gb", resident_bytes() / kGibibyte);
    report.set("Resources/peak_gpu_mem_gb", peak_gpu_bytes(context.augment_p.device()) / kGibibyte);
    logs_.write(report);
    logged_images_ = context.images_seen;

    check_state(trainer_.state());
    check_gradients(context);
    for (const std::string& warning : health_.review(report)) console_.warn(warning);
  }

  void draw_grid(const LoopContext& context) override {
    if (std::exchange(drawn_images_, context.images_seen) == context.images_seen) return;
    write_fakes(folder_.grid_path(context.images_seen));
  }

  void start_tick_clock() override {
    tick_start_ = Clock::now();
    maintenance_seconds_ = seconds_between(tick_end_, tick_start_);
  }

 private:
  void add_timing(TickReport& report, int64_t images) const {
    const double total = earlier_seconds_ + seconds_between(run_start_, tick_end_);
    const double tick = seconds_between(tick_start_, tick_end_);
    report.set("Timing/total_sec", total);
    report.set("Timing/total_hours", total / 3600);
    report.set("Timing/total_days", total / 86400);
    report.set("Timing/sec_per_tick", tick);
    report.set("Timing/sec_per_kimg", tick / kimg_of(images));
    report.set("Timing/maintenance_sec", maintenance_seconds_);
    for (const auto& [phase, milliseconds] : trainer_.phase_milliseconds())
      report.set("Timing/" + phase, milliseconds);
  }

  // A stop must not wait for a grid.
  void write_fakes(const std::filesystem::path& path) {
    if (const auto image = grid_.fakes([] { return launch::stop_signal() != 0; })) write_grid(path, *image);
  }

  void write_grid(const std::filesystem::path& path, const io::Image& image) {
    try {
      io::write_png(path, image);
    } catch (const io::WriteError& error) {
      console_.warn(error.what());
    }
  }

  Clock::time_point run_start_ = Clock::now();
  Clock::time_point tick_start_ = run_start_;
  Clock::time_point tick_end_ = run_start_;
  double maintenance_seconds_ = 0;

  const Trainer& trainer_;
  Console& console_;
  RunFolder folder_;
  int64_t total_images_;
  double earlier_seconds_;  // Read before the logs drop an unfinished tick, whose time counts too.
  Logs logs_;
  Grid grid_;
  HealthWatch health_;
  int64_t logged_images_;
  int64_t drawn_images_;
};

}  // namespace

std::unique_ptr<Reporter> start_reporting(const Plan& plan, const Recipe& recipe, const Trainer& trainer,
                                          const TrainingSet& set, Console& console) {
  return std::make_unique<FolderReporter>(plan, recipe, trainer, set, console);
}

}  // namespace topgan::training
