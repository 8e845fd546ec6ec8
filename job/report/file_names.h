// The names in a run folder that the trainer writes and the report reads.
#pragma once

#include <string_view>

namespace topgan::job {

inline constexpr std::string_view kStatsName = "stats.jsonl";
inline constexpr std::string_view kEnvironmentName = "environment.json";
inline constexpr std::string_view kSettingsName = "training_options.json";
inline constexpr std::string_view kSnapshotPrefix = "network-snapshot-";
inline constexpr std::string_view kScoresPrefix = "metric-";

// Of grids, which are PNG here and JPEG in the Python trainer's folders.
inline constexpr std::string_view kRealsStem = "reals";
inline constexpr std::string_view kFirstFakesStem = "fakes_init";
inline constexpr std::string_view kFakesPrefix = "fakes";
inline constexpr std::string_view kNearestPrefix =
    "nearest";  // Samples beside their nearest training pictures.

}  // namespace topgan::job
