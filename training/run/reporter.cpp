#include "training/run/reporter.h"

#include <unistd.h>

#include <chrono>
#include <fstream>

#include "base/printable.h"
#include "io/files.h"
#include "launch/signals.h"
#include "training/gpu_memory.h"
#include "training/options/schedule.h"
#include "training/report/page.h"
#include "training/report/resume_note.h"
#include "training/run/disk_use.h"
#include "training/run/event_log.h"
#include "training/run/grid.h"
#include "training/run/health.h"
#include "training/run/logs.h"

namespace topgan::training {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kGibibyte = 1 << 30;
constexpr int64_t kKimg = 1000;

double seconds_between(Clock::time_point from, Clock::time_point to) {
  return std::chrono::duration<double>(to - from).count();
}

double resident_bytes() {
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

// The run folder whose history this run carries on, if its snapshot still lies in one.
std::optional<EarlierEvents> earlier_history(const Plan& plan, const RunFolder& folder) {
  if (plan.start != Start::kContinue && plan.start != Start::kContinueInPlace) return std::nullopt;
  const int64_t images_seen = plan.context.images_seen;
  if (plan.start == Start::kContinueInPlace) return EarlierEvents{folder.path(), images_seen};
  std::error_code missing;
  const RunFolder source(std::filesystem::canonical(plan.model, missing).parent_path());
  if (missing || !exists(source.stats_path(), missing)) return std::nullopt;
  return EarlierEvents{source.path(), images_seen};
}

ResumeNote resume_note_of(const Plan& plan, const RunFolder& folder,
                          const std::optional<EarlierEvents>& earlier) {
  ResumeNote note = earlier ? read_resume_note(earlier->folder) : ResumeNote();
  std::error_code unknown;
  if (plan.start != Start::kContinueInPlace) {
    note.start_kimg = kimg_of(plan.context.images_seen);
    note.earlier_folder = earlier ? proximate(earlier->folder, folder.path(), unknown) : "";
  }
  note.working_folder = std::filesystem::current_path(unknown);
  // Steps are whole numbers, so ticks of less than a kimg would share them.
  if (note.images_per_step <= 0) {
    note.images_per_step = Schedule(plan.settings.flags()).tick_images < kKimg ? 1 : kKimg;
  }
  return note;
}

// A stop must not wait for a grid.
bool is_stopping() { return launch::stop_signal() != 0; }

class FolderReporter final : public Reporter {
 public:
  FolderReporter(const Plan& plan, const Recipe& recipe, const Trainer& trainer, const TrainingSet& set,
                 OutputFolder& folder, Console& console)
      : trainer_(trainer),
        console_(console),
        folder_(folder),
        total_images_(Schedule(plan.settings.flags()).total_images),
        earlier_seconds_(logged_seconds(folder.get())),
        logs_(console),
        grid_(set, trainer.averaged_generator(), recipe.seed),
        health_(recipe.ada),
        logged_images_(plan.context.images_seen),
        drawn_images_(plan.context.images_seen) {
    const RunFolder first = folder.get();
    const std::optional<EarlierEvents> earlier = earlier_history(plan, first);
    note_ = resume_note_of(plan, first, earlier);
    const auto topk_batch = plan.settings.given.is_given("topk") ? std::optional(recipe.batch) : std::nullopt;
    rewind_ticks(first, plan.context, console);
    logs_.add("stats.jsonl", [&] { return open_stats_lines(folder); });
    logs_.add("tick lines", [&] { return open_tick_lines(topk_batch, console); });
    logs_.add("TensorBoard's events", [&] {
      return open_event_log([&folder] { return folder.get().path(); }, note_.images_per_step, earlier);
    });
    warn_if_unwritten([&] { write_note(first); });

    report_disk_use(plan, trainer.state(), grid_.bytes(), console);
    if (plan.start != Start::kContinueInPlace) {
      const bool is_logged = !earlier;  // Or else the logs have the earlier run's grids.
      write_reals(is_logged);
      write_fakes(concat(kFirstFakesStem, ".png"), is_logged);
    }
    console.say("Report:       " + (folder.last_seen().path() / kReportName).string());
    write_report();
  }

  void show_progress(const LoopContext& context) override {
    console_.show_bar("Training", context.images_seen, total_images_);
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
    logs_.write_tick(context.images_seen, report);
    logged_images_ = context.images_seen;

    check_state(trainer_.state());
    check_gradients(context);
    for (const std::string& warning : health_.review(report)) console_.warn(warning);
  }

  void draw_grid(const LoopContext& context) override {
    if (std::exchange(drawn_images_, context.images_seen) == context.images_seen) return;
    write_fakes(folder_.last_seen().grid_path(context.images_seen).filename());
    write_report();
  }

  void log_scores(const LoopContext& context, const NamedScores& scores) override {
    logs_.write_scores(context.images_seen, scores);
  }

  // Each report is whole in itself, so the next one is tried even after a failure.
  void write_report() override {
    try {
      folder_.write([&](const RunFolder& folder) {
        // The folder has moved, is new, or has been emptied.
        if (read_resume_note(folder.path()).command != folder_.continue_command()) {
          write_note(folder);
          if (!exists(folder.path() / concat(kRealsStem, ".png"))) write_reals(/*is_logged=*/false);
        }
        write_page(folder.path() / kReportName, {read_history(folder.path())});
      });
      report_is_failing_ = false;
    } catch (const std::exception& error) {
      if (!std::exchange(report_is_failing_, true))
        console_.warn(concat("The report is out of date. ", error.what()));
    }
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

  void write_note(const RunFolder& folder) {
    note_.command = folder_.continue_command();
    note_.folder_name = printable(folder.path().filename().string());
    write_resume_note(folder.path(), note_);
  }

  void write_reals(bool is_logged) {
    write_grid(concat(kRealsStem, ".png"), grid_.reals(is_stopping), "reals", is_logged);
  }

  void write_fakes(const std::string& file_name, bool is_logged = true) {
    write_grid(file_name, grid_.fakes(is_stopping), "fakes", is_logged);
  }

  void write_grid(const std::string& file_name, std::optional<io::Image> image, const std::string& name,
                  bool is_logged) {
    if (!image) return;
    const io::Image preview = grid_.preview(*image);
    const std::optional<std::string> png = encode_grid(*std::move(image), is_stopping);
    if (!png) return;
    warn_if_unwritten([&] {
      folder_.write([&](const RunFolder& folder) { io::write_file(folder.path() / file_name, *png); });
    });
    if (is_logged) logs_.write_picture(drawn_images_, name, preview);
  }

  void warn_if_unwritten(const std::function<void()>& write) {
    try {
      write();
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
  OutputFolder& folder_;
  ResumeNote note_;
  int64_t total_images_;
  double earlier_seconds_;  // Read before the logs drop an unfinished tick, whose time counts too.
  Logs logs_;
  Grid grid_;
  HealthWatch health_;
  int64_t logged_images_;
  int64_t drawn_images_;
  bool report_is_failing_ = false;
};

}  // namespace

std::unique_ptr<Reporter> start_reporting(const Plan& plan, const Recipe& recipe, const Trainer& trainer,
                                          const TrainingSet& set, OutputFolder& folder, Console& console) {
  return std::make_unique<FolderReporter>(plan, recipe, trainer, set, folder, console);
}

}  // namespace topgan::training
