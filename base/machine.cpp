#include "base/machine.h"

#include <sched.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/errors.h"

namespace topgan {

int usable_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  // A container may see many more cores than it is given time for.
  double quota = 0;
  double period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) return cores;
  return std::min(cores, static_cast<int>(std::ceil(quota / period)));
}

double usable_memory() {
  struct sysinfo machine{};
  sysinfo(&machine);
  double bytes = static_cast<double>(machine.totalram) * machine.mem_unit;
  // Any cgroup above this process may have the limit. SLURM puts it on the job, not on its tasks.
  const auto apply_limits = [&](std::filesystem::path group, const std::filesystem::path& own,
                                const char* file) {
    for (const auto& part : own) {
      group /= part.relative_path();
      if (double limit = 0; std::ifstream(group / file) >> limit) bytes = std::min(bytes, limit);
    }
  };
  constexpr std::string_view kVersion1 = ":memory:";
  constexpr std::string_view kVersion2 = "0::";
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (const size_t at = line.find(kVersion1); at != std::string::npos)
      apply_limits("/sys/fs/cgroup/memory", line.substr(at + kVersion1.size()), "memory.limit_in_bytes");
    if (line.starts_with(kVersion2))
      apply_limits("/sys/fs/cgroup", line.substr(kVersion2.size()), "memory.max");
  }
  return bytes + (static_cast<double>(machine.totalswap) * machine.mem_unit);
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return line.substr(std::min(line.find(':') + 2, line.size()));
  }
  return "unknown";
}

double wall_clock() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

void check_fits_memory(double least_bytes, std::string_view task, std::string_view remedy) {
  constexpr double kGibibyte = 1 << 30;
  const double memory = usable_memory();
  if (least_bytes <= memory) return;
  throw UserError("{} needs at least {:.1f} GiB of memory, and this process may use {:.1f} GiB. {}", task,
                  least_bytes / kGibibyte, memory / kGibibyte, remedy);
}

}  // namespace topgan
