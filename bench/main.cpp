#include <ATen/Parallel.h>

#include "bench/harness.h"
#include "launch/placement.h"
#include "tools/cli/command.h"

namespace topgan::bench {
namespace {

tools::Command bench_command() {
  return {.name = "bench",
          .summary = "Checks, then times, each op and whole iterations, fast beside reference.",
          .example = "--benchmark_filter=^cpu32",
          .flags = {{"device", Flag::Choice{{"auto", "cuda", "cpu"}}, "Where to compute", "auto"},
                    {"cuda-graphs", Flag::Switch{}, "Replay whole iterations from CUDA graphs"},
                    {"threads", Flag::Integer{1, 1024}, "CPU threads; by default one per core"},
                    {"precision", Flag::Choice{{"fp32", "bf16", "fp16"}},
                     "Of the features; by default fp16 on a GPU and fp32 on a CPU"}}};
}

int run_benchmarks(const Flags& flags) {
  const launch::Placement placement = launch::place({.device = flags.get<std::string>("device")});
  const at::Device device = placement.device(0);
  const std::string precision =
      flags.find<std::string>("precision").value_or(device.is_cpu() ? "fp32" : "fp16");
  ops::tune_process(static_cast<int>(flags.find<int64_t>("threads").value_or(placement.threads)));
  at::globalContext().setBenchmarkCuDNN(true);
  at::globalContext().setAllowTF32CuDNN(false);
  benchmark::AddCustomContext("kernels", ops::kernels_name(device));
  benchmark::AddCustomContext("threads", std::to_string(at::get_num_threads()));
  benchmark::AddCustomContext("precision", precision);

  const std::map<std::string, at::ScalarType> types = {
      {"fp32", at::kFloat}, {"bf16", at::kBFloat16}, {"fp16", at::kHalf}};
  const Target target{device, types.at(precision), flags.get<bool>("cuda-graphs")};
  add_op_benchmarks(target);
  add_loader_benchmarks(target);
  add_iteration_benchmarks(target);
  return benchmark::RunSpecifiedBenchmarks() > 0 && !any_check_failed() ? 0 : 1;
}

void print_help() {
  const std::array arguments = {"bench", "--help"};
  tools::run_command(bench_command(), arguments.size(), arguments.data(), run_benchmarks);
  std::cout << "\nGoogle Benchmark's flags work too:\n" << std::flush;
  benchmark::PrintDefaultHelp();
}

}  // namespace
}  // namespace topgan::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, topgan::bench::print_help);
  return topgan::tools::run_command(topgan::bench::bench_command(), argc, argv,
                                    topgan::bench::run_benchmarks);
}
