// Setting up the device that computes, and describing it and its memory.
#pragma once

#include <c10/core/Device.h>

#include <optional>
#include <string>

namespace topgan::ops {

// Sets this process up for training speed on `threads` CPU threads. Call it once, from the thread that
// trains, before any tensor exists.
void tune_process(int threads);

// For the convolutions and matrix products of the whole process, on the GPUs that have it.
void allow_tf32(bool allowed);

// Such as "NVIDIA H100 (cuda:0)".
std::string device_name(c10::Device device);

// The most that tensors have taken on a GPU since the last call; 0 for another device.
double peak_gpu_bytes(c10::Device device);

// If an error means too little memory, a clause such as "ran out of memory on cuda:0". Where that is only the
// usual cause, the clause says so and quotes the library.
std::optional<std::string> describe_out_of_memory(const std::exception& error, c10::Device device);

}  // namespace topgan::ops
