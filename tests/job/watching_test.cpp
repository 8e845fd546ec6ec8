// What a run tells its user: grids, warnings and logs.
#include <gmock/gmock.h>

#include <set>

#include "io/event_file.h"
#include "io/files.h"
#include "job/folder/score_files.h"
#include "job/monitors/event_log.h"
#include "job/monitors/forecast.h"
#include "job/monitors/grid.h"
#include "job/monitors/health.h"
#include "job/monitors/logs.h"
#include "job/monitors/report_monitor.h"
#include "job/summary.h"
#include "networks/architecture/factory.h"
#include "tests/support/files.h"
#include "tests/support/process.h"
#include "training/divergence.h"
#include "training/losses/topk.h"

namespace topgan::job {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using training::Diverged;
using training::TickReport;

auto says(const std::string& part) { return ::testing::Field(&Message::text, HasSubstr(part)); }

training::LoopContext at_images(int64_t images_seen) {
  training::LoopContext context(at::kCPU);
  context.images_seen = images_seen;
  return context;
}

TickReport tick(double augment_p, double diversity, const training::Moments& non_finite = {.count = 10}) {
  TickReport report{{{"Gradients/non_finite", non_finite}}};
  report.set("Progress/augment", augment_p);
  report.set("Progress/diversity", diversity);
  return report;
}

TEST(Forecast, CountsWholeIterationsToTheNextGridAndScore) {
  ForecastSpec spec{
      {.total_images = 25'000'000, .tick_images = 4000, .snapshot_ticks = 50, .score_ticks = 50}, 32, true};
  training::LoopContext context = at_images(64);
  context.tick = 1;
  context.tick_start_images = 32;
  // 781,248 iterations to the end, 624 to the end of tick 5, and 6,249 to that of tick 50.
  EXPECT_EQ(forecast_text(spec, context, 20),
            "Time:         about 181 days more, at this pace; the next pictures in 3 hours, and the next "
            "score in 35 hours");
  spec.schedule.total_images = 3264;
  spec.has_scores = false;
  EXPECT_THAT(forecast_text(spec, context, 1),
              ::testing::EndsWith("100 seconds more, at this pace; the next pictures in 100 seconds"));
}

TEST(Forecast, SpeaksOnceAndNotOfTheFirstIteration) {
  const testing::ScratchFolder scratch;
  Console console;
  console.copy_to(LogFile(scratch / "log.txt"));
  const auto forecast = make_forecast({{100, 10, 1, {}, 1}, 1}, console, /*seconds=*/0);
  console.say("started");
  for (const size_t lines : {0, 1, 1}) {
    forecast->on_iteration(at_images(5));
    EXPECT_EQ(std::ranges::count(io::read_file(scratch / "log.txt"), '\n'), 1 + lines);
  }
}

TEST(Health, WarnsOnceOfWhatLasts) {
  HealthWatch health(training::AdaSpec{});
  for (const double diversity : {0.01, 0.01, 0.8, 0.01, 0.01})
    EXPECT_THAT(health.review(tick(0.5, diversity)), IsEmpty());
  EXPECT_THAT(health.review(tick(1, 0.02)), ElementsAre(says("only 2% of the real ones' diversity")));
  EXPECT_THAT(health.review(tick(0.9995, 0.02)), IsEmpty());
  EXPECT_THAT(health.review(tick(1, 0.02)), ElementsAre(says("--p-max=1")));
  EXPECT_THAT(health.review(tick(1, 0.02)), IsEmpty());
}

TEST(Health, BearsAnOverflowNowAndThenButNotAllTheTime) {
  HealthWatch health(std::nullopt);
  // One update in a hundred lost a million elements.
  for (int i = 0; i < 20; ++i) health.review(tick(0, 1, {.count = 100, .mean = 1e4, .deviation = 99499}));
  // Every second update lost two.
  health.review(tick(0, 1, {.count = 10, .mean = 1, .deviation = 1}));
  EXPECT_THROW(health.review(tick(0, 1, {.count = 10, .mean = 1, .deviation = 1})), Diverged);
}

TEST(Health, AStateMustBeFiniteAndItsWeightsSane) {
  const auto check = [](const char* name, float value) {
    training::check_not_diverged({{name, at::tensor({1.0F, value})}}, at_images(0));
  };
  check("D_adam.weight", 1e30F);
  EXPECT_THROW(check("D.weight", -1e30F), Diverged);
  EXPECT_THROW(check("D_adam.weight", NAN), Diverged);
}

TEST(Summary, OffersATopkThatReachesTheFloor) {
  EXPECT_THAT(
      summarise_topk({.gamma = 0.5}, 4, 10, 1000),
      ElementsAre(note("k first drops below 4 at 4.1504 kimg, and reaches its floor of 2 at 10 kimg")));
  EXPECT_THAT(summarise_topk({.gamma = 1}, 32, 10, 1000), SizeIs(2));
  EXPECT_THAT(summarise_topk({.gamma = 0.9}, 1, 10, 1000), SizeIs(2));

  const std::string advice = summarise_topk({.gamma = 0.9999}, 32, 10, 1000).at(1).text;
  const training::TopkSpec offered{.gamma = std::stod(advice.substr(advice.find("--topk=") + 7))};
  EXPECT_GT(training::topk_count(offered, 32, 45), 16);
  EXPECT_EQ(training::topk_count(offered, 32, 51), 16);
}

bool never() { return false; }

class GridTest : public ::testing::Test {
 protected:
  // Each picture's first value tells its class.
  static data::DataOptions labelled_pictures(const std::filesystem::path& folder) {
    nlohmann::json labels;
    for (int i = 0; i < 12; ++i) {
      io::Image image({.width = 8, .height = 8, .channels = 1});
      std::ranges::fill(image.pixels, 20 * i);
      image.pixels[0] = i % 3;
      io::write_png(folder / fmt::format("{}.png", i), image);
      labels.push_back({fmt::format("{}.png", i), i % 3});
    }
    io::write_file(folder / "dataset.json", nlohmann::json{{"labels", labels}}.dump());
    return {.path = folder, .cond = true, .cache_dir = folder / ".cache"};
  }

  testing::ScratchFolder scratch;
  data::TrainingSet set{labelled_pictures(scratch.path())};
  std::unique_ptr<networks::Generator> generator = networks::make_generator(
      {.image = set.image_spec(), .generator = {.z_dim = 8, .w_dim = 8, .convolutions = {.channel_max = 8}}},
      {});
  Grid grid{set, *generator, {}};
};

TEST_F(GridTest, ShowsOneClassPerRow) {
  const io::Image reals = grid.reals(never).value();
  ASSERT_EQ(reals.shape(), (io::ImageShape{256, 256, 1}));
  for (int64_t cell = 0; cell < 1024; ++cell)
    EXPECT_EQ(*reals.at(cell % 32 * 8, cell / 32 * 8), cell / 32 % 3);
  EXPECT_EQ(grid.fakes(never).value().shape(), reals.shape());
  EXPECT_EQ(io::decode_image(encode_grid(reals, never).value()), reals);
}

TEST_F(GridTest, GivesWayToAStop) {
  int questions = 0;
  EXPECT_FALSE(grid.reals([&] { return ++questions == 5; }));
  EXPECT_EQ(questions, 5);
  EXPECT_FALSE(grid.fakes([] { return true; }));
  EXPECT_FALSE(encode_grid(grid.reals(never).value(), [] { return true; }));
}

TEST_F(GridTest, APreviewOfLargePicturesIsTheShrunkenCorner) {
  data::DataOptions options = labelled_pictures(scratch.path());
  options.size = ImageSize{512};
  const data::TrainingSet large_set(options);
  const auto large_generator =
      networks::make_generator({.image = large_set.image_spec(),
                                .generator = {.z_dim = 8, .w_dim = 8, .convolutions = {.channel_max = 8}}},
                               {});
  const Grid large(large_set, *large_generator, {});
  const io::Image reals = large.reals(never).value();
  const io::Image preview = large.preview(reals);
  ASSERT_EQ(preview.shape(), (io::ImageShape{1024, 1024, 1}));
  for (int64_t cell = 0; cell < 16; ++cell) {
    const int64_t x = (cell % 4 * 256) + 160;
    const int64_t y = (cell / 4 * 256) + 160;
    EXPECT_EQ(*preview.at(x, y), *reals.at(2 * x, 2 * y));
  }
}

TEST_F(GridTest, EachClassesDiversityVanishesWhenTheGeneratorIgnoresItsLatents) {
  const std::map<int64_t, double> untrained = grid.diversities();
  const at::NoGradGuard no_grad;
  generator->parameters().named().at("mapping.fc0.weight").narrow(1, 0, 8).zero_();
  ASSERT_EQ(untrained.size(), 3);
  for (const auto& [index, diversity] : grid.diversities()) EXPECT_LT(diversity, untrained.at(index) / 100);
}

TEST(HealthWatch, NamesTheClassThatHasCollapsedWhileTheOthersHaveNot) {
  HealthWatch watch(std::nullopt, {"daisy", "roses"});
  training::TickReport report;
  for (const auto& [name, value] : std::map<std::string, double>{{"Progress/diversity", 0.325},
                                                                 {"Gradients/non_finite", 0},
                                                                 {"Diversity/class_0", 0.45},
                                                                 {"Diversity/class_1", 0.2}})
    report.set(name, value);
  Messages warnings;
  for (int tick = 0; tick < 6; ++tick) append(warnings, watch.review(report));
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(warnings[0].text, ::testing::AllOf(::testing::HasSubstr(": roses (20%)."),
                                                 ::testing::HasSubstr("without --cond")));
}

TEST(BestSnapshot, IsReplacedOnlyByOneThatIsBetterBeyondItsNoise) {
  const testing::ScratchFolder scratch;
  const RunFolder folder(scratch.path());
  const metrics::Metric metric = metrics::parse_metrics("kd_resnet_500").at(0);
  std::vector<bool> wins;
  for (const double value : {1.0, 0.95, 0.85, 0.8}) {
    const std::filesystem::path file = folder.snapshot_path(1000 * std::ssize(wins));
    const auto kimg = static_cast<double>(wins.size());
    io::write_file(file, "");
    LogFile(folder.scores_path(metric.name)).append(score_line({metric, {value}, 0.1}, {.kimg = kimg}));
    wins.push_back(mark_best(folder, metric, {{{file.filename(), metric.name, value, kimg}, 0.1}}));
  }
  EXPECT_EQ(wins, std::vector({true, false, true, false}));
  std::filesystem::remove(scratch / "best-snapshot.json");
  mark_best(folder, metric, {});
  EXPECT_EQ(records::read_best_snapshots(scratch.path()).at(0).value, 0.85);
}

TEST(ReportSchedule, ReadsTicksInProportionToTheRun) {
  int64_t written = 0;
  int64_t read = 0;
  for (int64_t tick = 1; tick <= 100'000; ++tick) {
    if (is_report_due(tick, written)) read += written = tick;
    ASSERT_LE(tick - written, tick / 200);
  }
  EXPECT_LT(read, 201 * 100'000);
}

TEST(LogFile, KeepsWhatItCouldNotWrite) {
  const testing::ScratchFolder scratch;
  LogFile log(scratch / "log.txt");
  std::filesystem::create_symlink("/dev/full", scratch / "log.txt");
  EXPECT_THROW(log.append("one"), io::WriteError);
  std::filesystem::remove(scratch / "log.txt");
  log.append("two");
  EXPECT_EQ(io::read_file(scratch / "log.txt"), "one\ntwo\n");
}

TEST(HeldFolder, TakesAMoveToTheTrashForADeletion) {
  const testing::ScratchFolder scratch;
  for (const char* name : {"run", ".Trash-1000"}) std::filesystem::create_directory(scratch / name);
  HeldFolder held(RunFolder(scratch / "run"), "launch");
  std::filesystem::rename(scratch / "run", scratch / "renamed");
  EXPECT_EQ(held.find(), RunFolder(scratch / "renamed"));
  std::filesystem::rename(scratch / "renamed", scratch / ".Trash-1000/renamed");
  EXPECT_EQ(held.find(), std::nullopt);
}

TEST(OutputFolder, WritesAgainWhatAMoveOrADeletionHasCutOff) {
  const testing::ScratchFolder scratch;
  Console console;
  const Plan plan{.folder = RunFolder::create(scratch.path(), "run").path(),
                  .folder_description = "run",
                  .environment = "{}"};
  OutputFolder output(plan, console);
  int attempts = 0;
  output.write([&](const RunFolder& folder) {
    io::AtomicFile file(folder.path() / "snapshot");
    file.write("whole");
    if (++attempts == 1) std::filesystem::rename(folder.path(), scratch / "00007-moved");
    if (attempts == 2) std::filesystem::remove_all(folder.path());
    file.commit();
  });
  EXPECT_EQ(io::read_file(scratch / "00008-run/snapshot"), "whole");
  EXPECT_THROW(output.write([](const RunFolder& folder) { io::write_file(folder.path() / "no/file", ""); }),
               io::WriteError);
}

TEST(Summary, SaysWhatAGpuNeedsToRepeatItself) {
  const testing::ScratchFolder scratch;
  const data::TrainingSet set({.size = ImageSize{8}, .cache_dir = scratch.path()});
  const auto summary = [&](bool deterministic) {
    Flags typed = no_flags();
    typed.set_value(kFlag.deterministic, deterministic);
    Plan plan{.settings = new_settings(typed, std::nullopt), .metrics = "none"};
    complete_settings(plan.settings, {set.image_spec()}, {.gpus = 1}, /*continues=*/false);
    return summarise(plan, set, {.gpus = 1});
  };
  EXPECT_THAT(summary(false), ::testing::Contains(says("bit-exact only with --deterministic")));
  EXPECT_THAT(summary(true), ::testing::Contains(says("on the same hardware is bit-exact")));
}

TEST(Logs, GoOnWithoutTheEventsOnceThoseFail) {
  const testing::ScratchFolder lost;
  const testing::ScratchFolder scratch;
  Console console;
  const Plan plan{.folder = scratch.path(), .environment = "{}"};
  OutputFolder folder(plan, console);
  training::Monitors logs;
  logs.add(make_event_log([&] { return lost.path(); }, 1, std::nullopt, console));
  logs.add(make_stats_log(folder));
  std::filesystem::remove_all(lost.path());
  logs.notify(&training::Monitor::on_tick, at_images(8), tick(0, 1));
  std::filesystem::create_directory(lost.path());
  logs.notify(&training::Monitor::on_tick, at_images(16), tick(0, 1));
  EXPECT_EQ(testing::occurrences(io::read_file(scratch / "log.txt"),
                                 "goes on without TensorBoard's events. Cannot write"),
            1);
  EXPECT_TRUE(is_empty(lost.path()));
  EXPECT_EQ(testing::occurrences(io::read_file(scratch / "stats.jsonl"), "\n"), 2);
}

TEST(EventLog, MovesOnFromALargeFileAndCutsOnlyItsOwn) {
  const testing::ScratchFolder scratch;
  const std::string foreign = io::scalars_event({.step = 100, .position = 100}, {{"loss", 1}});
  io::write_file(scratch / "events.out.tfevents.1.host", foreign);
  const auto contents = [&] {
    std::vector<std::string> files;
    for (const auto& path :
         std::set<std::filesystem::path>(std::filesystem::directory_iterator(scratch.path()), {}))
      files.push_back(io::read_file(path));
    return files;
  };
  const auto folder = [&] { return scratch.path(); };
  Console console;
  const auto log = make_event_log(folder, 1, std::nullopt, console);
  log->on_scores(at_images(8), {{std::string(16 << 20, 'x'), 1}});
  log->on_scores(at_images(16), {{"fid5k", 1}});
  ASSERT_THAT(contents(), SizeIs(3));
  EXPECT_THAT(contents()[2], HasSubstr("Metrics/fid5k"));

  make_event_log(folder, 1, EarlierEvents{scratch.path(), 8}, console);
  ASSERT_THAT(contents(), SizeIs(4));
  EXPECT_EQ(contents()[0], foreign);
  EXPECT_GT(contents()[1].size(), 16U << 20);
  EXPECT_THAT(contents()[2], ::testing::Not(HasSubstr("Metrics/fid5k")));
}

}  // namespace
}  // namespace topgan::job
