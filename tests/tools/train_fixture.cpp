#include "tests/tools/train_fixture.h"

#include <fstream>
#include <random>

#include "io/files.h"
#include "io/image.h"
#include "io/safetensors.h"

namespace topgan::testing {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;
using ::testing::PrintToString;

void write_pictures(const fs::path& folder, int count, uint32_t seed) {
  fs::create_directories(folder);
  std::mt19937 random(seed);
  nlohmann::json labels;
  for (int i = 0; i < count; ++i) {
    io::Image image({.width = 8, .height = 8, .channels = 3});
    for (uint8_t& value : image.pixels) value = (i % 3 * 80) + (random() % 90);
    std::ofstream(folder / fmt::format("{}.png", i), std::ios::binary) << io::encode_png(image);
    labels.push_back({fmt::format("{}.png", i), i % 3});
  }
  std::ofstream(folder / "dataset.json") << nlohmann::json{{"labels", labels}};
}

Words names_in(const fs::path& folder, std::string_view prefix) {
  Words names;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, missing)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix)) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

std::vector<int64_t> saved_images(const fs::path& run) {
  constexpr std::string_view kPrefix = "network-snapshot-";
  std::vector<int64_t> images;
  for (const std::string& name : names_in(run, kPrefix)) {
    images.push_back(std::llround(std::stod(name.substr(kPrefix.size())) * 1000));
  }
  return images;
}

fs::path snapshot_at(const fs::path& run, int64_t images) {
  return run / fmt::format("network-snapshot-{:010.3f}.safetensors", static_cast<double>(images) / 1000);
}

fs::path last_snapshot(const fs::path& run) {
  const std::vector<int64_t> images = saved_images(run);
  return snapshot_at(run, images.at(images.size() - 1));
}

nlohmann::json snapshot_metadata(const fs::path& snapshot, const std::string& key) {
  return nlohmann::json::parse(io::read_safetensors(snapshot).metadata.at(key));
}

std::vector<double> logged(const fs::path& run, const std::string& name, const std::string& moment) {
  std::vector<double> values;
  std::ifstream file(run / "stats.jsonl");
  for (std::string line; std::getline(file, line);) {
    const auto tick = nlohmann::json::parse(line);
    if (tick.contains(name)) values.push_back(tick[name].at(moment));
  }
  return values;
}

std::vector<double> scores_in(const fs::path& run, const std::string& metric, const std::string& key) {
  std::vector<double> values;
  std::ifstream file(run / fmt::format("metric-{}.jsonl", metric));
  for (std::string line; std::getline(file, line);) {
    values.push_back(nlohmann::json::parse(line).at("results").at(key));
  }
  return values;
}

AssertionResult have_same_state(const fs::path& first, const fs::path& second) {
  const io::ArrayFile one = io::read_safetensors(first);
  const io::ArrayFile other = io::read_safetensors(second);
  if (one.metadata.at("loop_context") != other.metadata.at("loop_context")) {
    return AssertionFailure() << one.metadata.at("loop_context") << "\n" << other.metadata.at("loop_context");
  }
  if (one.arrays.size() != other.arrays.size()) return AssertionFailure() << "they hold other tensors";
  for (const auto& [name, array] : one.arrays) {
    if (!std::ranges::equal(array.bytes, other.arrays.at(name).bytes))
      return AssertionFailure() << name << " differs";
  }
  return AssertionSuccess();
}

AssertionResult have_same_ticks(const fs::path& first, const fs::path& second) {
  for (const char* name : {"Progress/tick", "Progress/kimg", "Loss/G/loss", "Loss/D/loss"}) {
    if (logged(first, name) != logged(second, name)) {
      return AssertionFailure() << name << ": " << PrintToString(logged(first, name)) << " against "
                                << PrintToString(logged(second, name));
    }
  }
  for (const fs::path& run : {first, second}) {
    const std::string log = io::read_file(run / "log.txt");
    const size_t ticks = logged(run, "Progress/tick").size();
    for (size_t tick = 0; tick <= ticks; ++tick) {
      if (occurrences(log, fmt::format("\ntick {} ", tick)) != (tick < ticks ? 1 : 0)) {
        return AssertionFailure() << "tick " << tick << " is missing or doubled in\n" << log;
      }
    }
  }
  return AssertionSuccess();
}

AssertionResult ended(const Outcome& outcome, int status, const Words& parts) {
  if (outcome.status != status)
    return AssertionFailure() << "status " << outcome.status << "\n" << outcome.output;
  for (const std::string& part : parts) {
    if (occurrences(outcome.output, part) == 0)
      return AssertionFailure() << "no \"" << part << "\" in\n" << outcome.output;
  }
  return AssertionSuccess();
}

Command printed_command(const Outcome& outcome, std::string_view text, const fs::path& folder) {
  std::istringstream lines(outcome.output.substr(outcome.output.find(text)));
  std::string line;
  std::getline(std::getline(lines, line), line);
  return {{"sh", "-c", "exec " + line}, {{"XDG_CACHE_HOME", folder / "cache"}}, folder};
}

Command TrainTest::bare_train(const Words& flags) const {
  Command command{
      {TOPGAN_TRAIN, "--device=cpu", "--threads=1"}, {{"XDG_CACHE_HOME", scratch / "cache"}}, scratch.path()};
  std::ranges::copy(flags, std::back_inserter(command.arguments));
  return command;
}

Command TrainTest::train(const Words& flags, const Words& more) const {
  Words all = {"--data=data",   "--outdir=runs", "--cbase=64",   "--cmax=8",
               "--map-depth=1", "--batch=8",     "--tick=0.024", "--metrics=none"};
  for (const Words* words : {&flags, &more}) {
    for (const std::string& word : *words) {
      // A repeated flag would be warned of.
      const std::string name = word.substr(0, word.find('=') + 1);
      std::erase_if(all,
                    [&](const std::string& earlier) { return !name.empty() && earlier.starts_with(name); });
      all.push_back(word);
    }
  }
  return bare_train(all);
}

fs::path TrainTest::run_folder(size_t number, const std::string& outdir) const {
  return scratch / outdir / names_in(scratch / outdir, fmt::format("{:05}-", number)).at(0);
}

}  // namespace topgan::testing
