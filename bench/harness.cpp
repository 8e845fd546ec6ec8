#include "bench/harness.h"

#include "base/text.h"
#include "training/stopwatch.h"

namespace topgan::bench {
namespace {

using ops::Implementation;

bool a_check_failed = false;

}  // namespace

void add_pair(const std::string& name, const std::function<void(benchmark::State&)>& body, bool once) {
  for (const Implementation implementation : {Implementation::kFast, Implementation::kReference}) {
    const std::string full_name = name + (implementation == Implementation::kFast ? "/fast" : "/reference");
    auto* added = benchmark::RegisterBenchmark(full_name.c_str(), [=](benchmark::State& state) {
      ops::set_implementation(implementation);
      body(state);
    });
    added->UseManualTime()->Unit(benchmark::kMillisecond);
    if (once) added->Iterations(1);
  }
}

double seconds_of(at::Device device, const std::function<void()>& work) {
  training::Stopwatch stopwatch(device);
  stopwatch.start();
  work();
  stopwatch.stop();
  return stopwatch.milliseconds() / 1000;
}

bool agrees_with_reference(benchmark::State& state, const std::function<std::vector<at::Tensor>()>& compute,
                           double limit) {
  if (ops::implementation() == Implementation::kReference) return true;
  const std::vector<at::Tensor> fast = compute();
  ops::set_implementation(Implementation::kReference);
  const std::vector<at::Tensor> plain = compute();
  ops::set_implementation(Implementation::kFast);
  for (size_t i = 0; i < fast.size(); ++i) {
    const at::Tensor expected = plain[i].to(at::kDouble);
    const auto error = ((fast[i] - expected).norm() / expected.norm()).item<double>();
    if (error <= limit) continue;
    state.SkipWithError(fmt::format("result {} differs from the reference by {}", i, error).c_str());
    a_check_failed = true;
    return false;
  }
  return true;
}

bool any_check_failed() { return a_check_failed; }

}  // namespace topgan::bench
