// The loop by itself: what it tells its monitors and its checkpointer, and when.
#include "training/loop.h"

#include <gmock/gmock.h>

#include "tests/training/small_run.h"

namespace topgan::training {
namespace {

using ::testing::ElementsAre;

class EventRecorder final : public Monitor, public Checkpointer {
 public:
  void on_start(const LoopContext& /*context*/) override { events.emplace_back("start"); }
  void on_tick(const LoopContext& context, const TickReport& report) override {
    events.push_back(fmt::format("{} {}: {} images", report.is_complete ? "tick" : "part of tick",
                                 context.tick, report.images));
    is_snapshot_needed = context.tick == 1;
  }
  void on_finish(const LoopContext& /*context*/) override { events.emplace_back("finish"); }
  bool needs_snapshot() const override { return is_snapshot_needed; }
  void on_save(const LoopContext& context) override {
    events.back() += fmt::format(" at {}", context.images_seen);
  }

  bool is_rolling_due() const override { return false; }
  void save(SnapshotKind kind) override {
    events.emplace_back(kind == SnapshotKind::kRegular ? "regular" : "rolling");
  }
  void save_last(SnapshotKind kind) override {
    save(kind);
    events.back().insert(0, "last ");
  }

  std::vector<std::string> events;
  bool is_snapshot_needed = false;
};

class LoopTest : public ::testing::Test {
 protected:
  // Batches of 4 up to 32 images, with a snapshot every third tick of 8.
  std::optional<Stop> train(std::optional<int64_t> unreadable_batch = {}) {
    const auto next_batch = [&] {
      if (run.context.iteration == unreadable_batch) throw IoError("The disk has gone.");
      return testing::small_reals(run.hparams, run.alone, run.context.iteration);
    };
    StopCondition stop_condition(run.alone, std::nullopt, [] { return 0.0; });
    return run_loop({{.total_images = 32, .tick_images = 8, .snapshot_ticks = 3},
                     run.trainer,
                     next_batch,
                     stop_condition,
                     recorder,
                     monitors});
  }

  testing::SmallRun run{testing::small_hyperparameters(4, 4, 2)};
  Monitors monitors;
  EventRecorder& recorder = monitors.add(std::make_unique<EventRecorder>());
};

TEST_F(LoopTest, SavesOnScheduleAndForAMonitorAndAtTheEnd) {
  EXPECT_FALSE(train());
  EXPECT_THAT(recorder.events,
              ElementsAre("start", "tick 0: 4 images", "regular at 4", "tick 1: 8 images", "rolling at 12",
                          "tick 2: 8 images", "tick 3: 8 images", "regular at 28", "part of tick 4: 4 images",
                          "finish", "last regular at 32"));
}

TEST_F(LoopTest, SavesAndStopsAtABatchThatCannotBeRead) {
  const DataFault fault = train(/*unreadable_batch=*/2).value().data_fault.value();
  EXPECT_EQ(fault.message, "The disk has gone.");
  EXPECT_TRUE(fault.is_transient);
  EXPECT_THAT(recorder.events, ElementsAre("start", "tick 0: 4 images", "regular at 4",
                                           "part of tick 1: 4 images", "last rolling at 8"));
}

}  // namespace
}  // namespace topgan::training
