#include "base/machine.h"

#include <sched.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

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
  std::string line;
  std::getline(std::ifstream("/proc/self/cgroup"), line);
  std::filesystem::path group = "/sys/fs/cgroup";
  for (const auto& part : std::filesystem::path(line.starts_with("0::") ? line.substr(3) : "/")) {
    group /= part.relative_path();
    if (double limit = 0; std::ifstream(group / "memory.max") >> limit) bytes = std::min(bytes, limit);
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

}  // namespace topgan
