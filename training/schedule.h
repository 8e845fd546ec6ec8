#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

namespace topgan::training {

inline int64_t images_of(double kimg) { return std::llround(kimg * 1000); }
inline double kimg_of(int64_t images) { return static_cast<double>(images) / 1000; }

// When a run ends, and at which ticks it writes what.
struct Schedule {
  int64_t total_images;
  int64_t tick_images;
  int64_t snapshot_ticks;
  std::optional<int64_t> grid_ticks;
  int64_t score_ticks;

  static constexpr int64_t kDefaultGridTicks = 5;

  bool has_snapshot(int64_t tick) const { return tick % snapshot_ticks == 0; }
  bool has_scores(int64_t tick) const { return tick % score_ticks == 0; }
  bool has_grid(int64_t tick) const {
    return grid_ticks ? tick % *grid_ticks == 0 : tick % kDefaultGridTicks == 0 || has_snapshot(tick);
  }
};

}  // namespace topgan::training
