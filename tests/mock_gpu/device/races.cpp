#include "tests/mock_gpu/device/races.h"

#include <algorithm>

#include "tests/mock_gpu/device/memory.h"
#include "tests/mock_gpu/device/report.h"

namespace topgan::mock {
namespace {

struct Use {
  int stream = 0;
  uint64_t tick = 0;
  std::string name;
};

// Of the bytes from its key up to the next one.
struct History {
  Use write;
  std::map<int, Use> reads;  // Since the write, the last of each stream.
};

struct Histories : std::map<uintptr_t, History> {
  Histories() { try_emplace(0); }

  iterator split_at(uintptr_t address) {
    return try_emplace(address, std::prev(upper_bound(address))->second).first;
  }

  std::pair<iterator, iterator> over(const void* address, size_t bytes) {
    return {split_at(number_of(address)), split_at(number_of(address) + bytes)};
  }

  void overwrite(const void* address, size_t bytes, const Use& write) {
    const auto [first, last] = over(address, bytes);
    first->second = {write, {}};
    erase(std::next(first), last);
  }
};

uint64_t ticks_of(const Clock& clock, int stream) { return clock.contains(stream) ? clock.at(stream) : 0; }

}  // namespace

void join(Clock& clock, const Clock& other) {
  for (const auto& [stream, ticks] : other) clock[stream] = std::max(clock[stream], ticks);
}

bool includes(const Clock& clock, const Clock& other) {
  return std::ranges::all_of(other,
                             [&](const auto& entry) { return entry.second <= ticks_of(clock, entry.first); });
}

void check_order(const Task& task, int stream, const Clock& clock) {
  auto& histories = global<Histories>();
  const Use use{stream, clock.at(stream), task.name};
  for (const Access& access : task.accesses) {
    const auto check = [&](const Use& earlier, const char* verb) {
      if (earlier.tick <= ticks_of(clock, earlier.stream)) return;
      violation(text("race: ", task.name, access.writes ? " writes" : " reads", " on stream ", stream,
                     " what ", earlier.name, verb, " on stream ", earlier.stream));
    };
    for (auto [part, last] = histories.over(access.address, access.bytes); part != last; ++part) {
      History& history = part->second;
      check(history.write, " writes");
      if (access.writes) {
        for (const auto& [reader, read] : history.reads) check(read, " reads");
      } else {
        history.reads[stream] = use;
      }
    }
    if (access.writes) histories.overwrite(access.address, access.bytes, use);
  }
}

void forget_uses(const void* address, size_t bytes) { global<Histories>().overwrite(address, bytes, {}); }

}  // namespace topgan::mock
