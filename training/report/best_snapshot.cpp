#include "training/report/best_snapshot.h"

#include <nlohmann/json.hpp>

#include "io/files.h"
#include "io/json.h"

namespace topgan::training {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BestSnapshot, snapshot, metric, value, kimg)

std::optional<BestSnapshot> read_best_snapshot(const std::filesystem::path& folder) {
  try {
    return io::parse_json(io::read_file(folder / kBestSnapshotName), kBestSnapshotName).get<BestSnapshot>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void write_best_snapshot(const std::filesystem::path& folder, const BestSnapshot& best) {
  io::write_file(folder / kBestSnapshotName, nlohmann::json(best).dump(2) + "\n");
}

}  // namespace topgan::training
