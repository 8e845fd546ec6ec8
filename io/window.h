// How the values of deep pictures, those with more than 8 bits or a sign, become 0 to 255.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace topgan::io {

// The values that become 0 and 255.
struct Window {
  float low = 0;
  float high = 0;

  uint8_t level_of(float value) const;  // 0 for NaN.
  std::string text() const;             // As --window takes it.
  bool operator==(const Window&) const = default;
};

// Throws UserError.
Window parse_window(std::string_view text);

struct SampleType {
  uint8_t bits = 8;
  bool is_unsigned = true;  // Or else signed or floating.

  bool is_deep() const { return *this != SampleType(); }
  Window whole_range() const;  // Of an unsigned type.
  bool operator==(const SampleType&) const = default;
};

// Finds the default window: from the 0.01st percentile of all the samples to the 99.99th. If they are of one
// unsigned type and those span over a quarter of its range, it is that whole range.
class WindowFinder {
 public:
  // No more than `most_samples` may be added, in any order.
  explicit WindowFinder(int64_t most_samples);

  void add(std::span<const float> samples, SampleType type);
  Window window() const;

 private:
  size_t tail_size_;
  int64_t count_ = 0;
  // Max-heaps of the lowest samples, and of the negatives of the highest.
  std::vector<float> lowest_;
  std::vector<float> highest_;
  std::optional<SampleType> type_;
};

}  // namespace topgan::io
