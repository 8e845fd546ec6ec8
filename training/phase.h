#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace topgan::training {

// In the order in which an iteration runs them.
enum class Phase : uint8_t { kGmain, kGreg, kDmain, kDreg };

inline constexpr std::array kPhases = {Phase::kGmain, Phase::kGreg, Phase::kDmain, Phase::kDreg};

inline constexpr std::string_view name_of(Phase phase) {
  return std::to_array<std::string_view>({"Gmain", "Greg", "Dmain", "Dreg"})[static_cast<size_t>(phase)];
}

inline constexpr bool trains_generator(Phase phase) { return phase <= Phase::kGreg; }

// Consecutive samples of one phase, by their indices in the global batch.
struct Round {
  Phase phase;
  int64_t first, count;
};

}  // namespace topgan::training
