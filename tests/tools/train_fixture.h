// Runs the real `train` on a tiny network, and reads what it leaves behind.
#pragma once

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace topgan::testing {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

// `count` noisy 8×8 pictures, 0.png onwards, in three classes.
void write_pictures(const fs::path& folder, int count, uint32_t seed = 0);

// The names in a folder that begin with `prefix`, in order.
Words names_in(const fs::path& folder, std::string_view prefix = "");

// The images seen by each of a run's snapshots, in order.
std::vector<int64_t> saved_images(const fs::path& run);
fs::path snapshot_at(const fs::path& run, int64_t images);
fs::path last_snapshot(const fs::path& run);

// The JSON under a key of a snapshot's metadata.
nlohmann::json snapshot_metadata(const fs::path& snapshot, const std::string& key);

// One value of each line of stats.jsonl.
std::vector<double> logged(const fs::path& run, const std::string& name, const std::string& moment = "mean");

// One result of each line of metric-NAME.jsonl.
std::vector<double> scores_in(const fs::path& run, const std::string& metric, const std::string& key);

// Whether weights, moments and context have the same bits.
::testing::AssertionResult have_same_state(const fs::path& first, const fs::path& second);

// Whether two runs logged the same ticks and losses, and each tick once.
::testing::AssertionResult have_same_ticks(const fs::path& first, const fs::path& second);

// Whether a command ended with the status and printed all of the parts.
::testing::AssertionResult ended(const Outcome& outcome, int status, const Words& parts = {});

// The line after the one with `text`, for a shell to run.
Command printed_command(const Outcome& outcome, std::string_view text, const fs::path& folder);

class TrainTest : public ::testing::Test {
 protected:
  TrainTest() { write_pictures(scratch / "data", 24); }

  // With just these flags, in the scratch folder.
  Command bare_train(const Words& flags) const;

  // Batches of 8 from `data` into `runs`, in ticks of 3 iterations, without metrics. Later flags override
  // earlier ones.
  Command train(const Words& flags, const Words& more = {}) const;

  // The run folder with this number.
  fs::path run_folder(size_t number = 0, const std::string& outdir = "runs") const;

  ScratchFolder scratch;
};

}  // namespace topgan::testing
