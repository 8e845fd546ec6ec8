#include <ATen/Parallel.h>
#include <unistd.h>

#include "base/runtime_variables.h"
#include "bench/counts.h"
#include "bench/harness.h"
#include "launch/placement_flags.h"
#include "networks/precision.h"
#include "tools/cli/command.h"

namespace topgan::bench {
namespace {

tools::Command bench_command() {
  return {
      .name = "bench",
      .summary = "Checks, then times, each op and whole iterations, fast beside reference.",
      .example = "--benchmark_filter=^cpu32",
      .flags = {launch::device_flag(),
                launch::threads_flag(),
                networks::precision_flag(),
                {"allow-tf32", Flag::Switch{}, "Let float32 layers round to TF32 (default: as in a new run)"},
                {"counts", Flag::Switch{}, "Under ./run mock-gpu, count what the GPU workloads ask of a GPU"},
                {"cuda-graphs", Flag::Switch{}, "Replay whole iterations from CUDA graphs"},
                {"profile", Flag::Switch{}, "After timing whole iterations, print their time by kernel"},
                {"small", Flag::Switch{}, "Shrink the GPU workloads, so that a CPU can run them"}}};
}

bool choose_tf32(const Flags& flags, const std::string& precision) {
  return flags.is_given("allow-tf32") ? flags.get<bool>("allow-tf32") : precision != "fp32";
}

int print_counts(const Flags& flags) {
  const std::string precision =
      flags.find<std::string>("precision").value_or(networks::default_precision(/*on_gpu=*/true));
  const at::ScalarType half = networks::type_of_precision(precision);
  ops::allow_tf32(choose_tf32(flags, precision));
  for (const Workload& workload : workloads()) {
    if (!workload.for_gpus) continue;
    const Workload counted = flags.get<bool>("small") ? shrunk(workload) : workload;
    std::cout << describe_counts(counted.name, count_cycle(hyperparameters_of(counted), half)) << '\n';
  }
  return 0;
}

int run_benchmarks(const Flags& flags) {
  if (flags.get<bool>("counts")) return print_counts(flags);
  const launch::Placement placement = launch::place_alone(flags);
  const at::Device device = placement.device(0);
  const std::string precision =
      flags.find<std::string>("precision").value_or(networks::default_precision(device.is_cuda()));
  ops::tune_process(placement.threads);
  if (device.is_cuda()) ops::open_gpu_for_training(device);
  at::globalContext().setBenchmarkCuDNN(true);
  const bool tf32 = choose_tf32(flags, precision) && placement.gpu.has_tf32;
  ops::allow_tf32(tf32);
  benchmark::AddCustomContext("tf32", tf32 ? "on" : "off");
  benchmark::AddCustomContext("kernels", ops::kernels_name(device));
  benchmark::AddCustomContext("threads", std::to_string(at::get_num_threads()));
  benchmark::AddCustomContext("precision", precision);

  const Target target{device, networks::type_of_precision(precision), flags.get<bool>("cuda-graphs"),
                      flags.get<bool>("small"), flags.get<bool>("profile")};
  add_op_benchmarks(target);
  add_loader_benchmarks(target);
  add_iteration_benchmarks(target);
  return benchmark::RunSpecifiedBenchmarks() > 0 && !any_check_failed() ? 0 : 1;
}

void print_help() {
  const std::array arguments = {"bench", "--help"};
  tools::run_command(bench_command(), arguments.size(), arguments.data(), run_benchmarks);
  std::cout << "\nGoogle Benchmark's flags work too:\n" << std::flush;
}

}  // namespace
}  // namespace topgan::bench

int main(int argc, char** argv) {
  // As the commands have them.
  if (topgan::set_runtime_variables()) execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
  if (std::count(argv, argv + argc, std::string_view("--help")) > 0) topgan::bench::print_help();
  benchmark::Initialize(&argc, argv);  // Given --help, it prints its flags and exits.
  return topgan::tools::run_command(topgan::bench::bench_command(), argc, argv,
                                    topgan::bench::run_benchmarks);
}
