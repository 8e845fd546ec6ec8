#pragma once

#include <ATen/ATen.h>
#include <benchmark/benchmark.h>

#include <functional>
#include <string>

#include "ops/device.h"
#include "ops/implementation.h"

namespace topgan::bench {

// Where the benchmarks run, and the type of the high-resolution features there.
struct Target {
  at::Device device;
  at::ScalarType half;
  bool cuda_graphs;
  bool small;    // Shrinks the workloads that are meant for GPUs.
  bool profile;  // Adds a table of time by kernel to each workload.
};

// Registers NAME/fast and NAME/reference. The body runs with that implementation chosen: `once`, or for as
// long as the library sees fit.
void add_pair(const std::string& name, const std::function<void(benchmark::State&)>& body, bool once = false);

// Seconds from the start of `work` until the device has finished it.
double seconds_of(at::Device device, const std::function<void()>& work);

// Runs `compute` with each implementation. If the results differ by more than `limit`, relative to the
// reference's norm, it fails the benchmark and returns false.
bool agrees_with_reference(benchmark::State& state, const std::function<std::vector<at::Tensor>()>& compute,
                           double limit);

bool any_check_failed();

void add_op_benchmarks(const Target& target);
void add_iteration_benchmarks(const Target& target);
void add_loader_benchmarks(const Target& target);

}  // namespace topgan::bench
