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

// Turns TF32 off while it exists. LibTorch's NoTF32Guard reaches neither cuBLASLt nor cuDNN.
class WithoutTf32 {
 public:
  WithoutTf32();
  ~WithoutTf32();
  WithoutTf32(const WithoutTf32&) = delete;
  WithoutTf32& operator=(const WithoutTf32&) = delete;

 private:
  bool products_, convolutions_;
};

// Sets up the GPU's allocator, before any tensor is on it. Throws UserError if the card is full or busy.
void open_gpu_for_training(c10::Device gpu);

// For an error from a card's first, small pieces of work. Throws UserError if it shows a full or busy card.
void refuse_unavailable_card(const std::exception& error, c10::Device gpu);

// Such as "NVIDIA H100 (cuda:0)".
std::string device_name(c10::Device device);

// The most that tensors have taken on a GPU since the last call; 0 for another device.
double peak_gpu_bytes(c10::Device device);

// What is in use on the card, other than this process's tensors and their cache.
double gpu_bytes_held_elsewhere(c10::Device gpu);

struct MemoryShortage {
  bool is_on_gpu;
  // Such as "ran out of memory on cuda:0". Where that is only the usual cause, it says so and quotes the
  // library.
  std::string clause;
};

// If an error of work on this device means too little memory, there or on the host.
std::optional<MemoryShortage> find_memory_shortage(const std::exception& error, c10::Device device);

}  // namespace topgan::ops
