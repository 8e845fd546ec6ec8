#include "bench/profile.h"

#include <torch/csrc/autograd/profiler_kineto.h>

#include "base/text.h"
#include "bench/harness.h"

namespace topgan::bench {
namespace {

namespace profiler = torch::autograd::profiler;

constexpr size_t kTableRows = 30;
constexpr size_t kNameWidth = 110;

struct Event {
  int64_t queue;  // A GPU's stream, or a CPU's thread.
  uint64_t start_ns, end_ns;
  std::string name;
};

struct Total {
  double milliseconds = 0;
  int64_t calls = 0;
};

std::vector<Event> events_on(c10::Device device, const profiler::ProfilerResult& result) {
  std::vector<Event> events;
  for (const profiler::KinetoEvent& event : result.events()) {
    if (event.deviceType() != device.type()) continue;
    events.push_back(
        {event.deviceResourceId(), event.startNs(), event.startNs() + event.durationNs(), event.name()});
  }
  return events;
}

// Operators call each other, so the time of each is taken from that of its caller.
std::map<std::string, Total> self_times(std::vector<Event> events) {
  std::ranges::sort(events, [](const Event& a, const Event& b) {
    return std::tie(a.queue, a.start_ns, b.end_ns) < std::tie(b.queue, b.start_ns, a.end_ns);
  });
  std::map<std::string, Total> totals;
  std::vector<const Event*> callers;
  for (const Event& event : events) {
    while (!callers.empty() &&
           (callers.back()->queue != event.queue || callers.back()->end_ns < event.end_ns))
      callers.pop_back();
    const double milliseconds = static_cast<double>(event.end_ns - event.start_ns) / 1e6;
    if (!callers.empty()) totals[callers.back()->name].milliseconds -= milliseconds;
    totals[event.name].milliseconds += milliseconds;
    ++totals[event.name].calls;
    callers.push_back(&event);
  }
  return totals;
}

// Leaves room for the template arguments, which tell most kernels apart.
std::string shortened(std::string name) {
  for (const std::string_view noise : {"void ", "(anonymous namespace)::", "at::native::"}) {
    for (size_t at = name.find(noise); at != std::string::npos; at = name.find(noise, at))
      name.erase(at, noise.size());
  }
  return name.substr(0, kNameWidth);
}

}  // namespace

std::string time_by_kernel(c10::Device device, int iterations, const std::function<void()>& work) {
  using torch::profiler::impl::ActivityType;
  const torch::profiler::impl::ProfilerConfig config(torch::profiler::impl::ProfilerState::KINETO);
  std::set<ActivityType> activities = {ActivityType::CPU};
  if (device.is_cuda()) activities.insert(ActivityType::CUDA);
  profiler::prepareProfiler(config, activities);
  profiler::enableProfiler(config, activities);
  const double elapsed = 1000 * seconds_of(device, work);
  const std::map<std::string, Total> totals = self_times(events_on(device, *profiler::disableProfiler()));
  TORCH_CHECK(!totals.empty(), "the profiler saw nothing run on ", device,
              ". CUPTI may be in use by another profiler, or not allowed on this host.");

  std::vector<std::pair<std::string, Total>> rows(totals.begin(), totals.end());
  std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.milliseconds; });
  const auto sum_from = [&](size_t first) {
    Total sum;
    for (size_t i = first; i < rows.size(); ++i) {
      sum.milliseconds += rows[i].second.milliseconds;
      sum.calls += rows[i].second.calls;
    }
    return sum;
  };
  const Total all = sum_from(0);
  const Total others = sum_from(kTableRows);
  rows.resize(std::min(rows.size(), kTableRows));
  rows.emplace_back("the others", others);
  rows.emplace_back(fmt::format("all, in {:.1f} ms under the profiler", elapsed / iterations), all);

  std::string table = fmt::format("{:>7} {:>10} {:>8}  {}, per iteration\n", "share", "ms", "calls",
                                  device.is_cuda() ? "kernel" : "operator");
  for (const auto& [name, total] : rows) {
    table += fmt::format("{:6.1f}% {:10.3f} {:8.1f}  {}\n", 100 * total.milliseconds / all.milliseconds,
                         total.milliseconds / iterations, static_cast<double>(total.calls) / iterations,
                         shortened(name));
  }
  return table;
}

}  // namespace topgan::bench
