// A run folder's mark of its best snapshot.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace topgan::training {

inline constexpr const char* kBestSnapshotName = "best-snapshot.json";

struct BestSnapshot {
  std::string snapshot;  // Its file's name.
  std::string metric;    // The key of a result.
  double value = 0;
  double kimg = 0;
};

// Nothing if the file is missing or damaged.
std::optional<BestSnapshot> read_best_snapshot(const std::filesystem::path& folder);

// Throws io::WriteError.
void write_best_snapshot(const std::filesystem::path& folder, const BestSnapshot& best);

}  // namespace topgan::training
