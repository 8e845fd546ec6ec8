// Feature networks with random weights, which are written in milliseconds and run as fast.
#pragma once

#include <cstdint>
#include <filesystem>

namespace topgan::testing {

// A folder for --dinov2: 3 layers of width 16, with patches of 4 pixels and a crop of 16.
void write_tiny_dinov2(const std::filesystem::path& folder, uint64_t seed = 0);

// The same at the size of DINOv2-small.
void write_random_dinov2_small(const std::filesystem::path& folder);

// A folder for --resnet: the design of ResNet-18, with 8 channels throughout.
void write_tiny_resnet(const std::filesystem::path& folder);

// A file for --detector, with the signatures of both Inception and VGG-16. It has 8 features and 5 classes,
// and raises an exception for more than `largest_batch` pictures.
void write_tiny_detector(const std::filesystem::path& file, uint64_t seed = 0, int largest_batch = 1000);

}  // namespace topgan::testing
