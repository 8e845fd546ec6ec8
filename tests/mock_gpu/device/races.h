// Finds races between streams with vector clocks, so that it does not matter which stream happens to be
// first.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace topgan::mock {

// By stream: how many of its tasks have certainly finished.
using Clock = std::map<int, uint64_t>;

void join(Clock& clock, const Clock& other);
bool includes(const Clock& clock, const Clock& other);

struct Access {
  const void* address;
  size_t bytes;
  bool writes;
};

// One piece of a stream's work.
struct Task {
  std::string name;
  std::vector<Access> accesses;
  std::function<void()> run;
  bool ignores_value_limit = false;
};

// Notes the accesses of a stream's newest task. `clock` counts that task too.
void check_order(const Task& task, int stream, const Clock& clock);

void forget_uses(const void* address, size_t bytes);

}  // namespace topgan::mock
