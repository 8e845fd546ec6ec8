// Insert zeros, pad, filter and drop samples, in each channel by itself. Along one axis:
//
//     y[i] = gain · Σ_j h[j] · s[i · down + j − padding before],   s[t] = x[t / up], or 0 between and beyond
//
// where h is the filter reversed, or as it is with `flip_filter`. Negative padding crops.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace topgan::ops {

class Filter {
 public:
  Filter() : Filter(std::vector<double>{1}) {}
  // Separable, with the same taps on both axes.
  explicit Filter(const std::vector<double>& taps) : taps_(taps) {}
  // From such taps [F], or from a whole filter [height, width].
  static Filter from_tensor(const at::Tensor& taps);

  bool is_separable() const { return !whole_.defined(); }
  const std::vector<double>& taps() const { return taps_; }  // Of a separable filter.
  int64_t height() const { return is_separable() ? std::ssize(taps_) : whole_.size(0); }
  int64_t width() const { return is_separable() ? std::ssize(taps_) : whole_.size(1); }
  double tap(int64_t row, int64_t column) const;
  at::Tensor to_tensor() const;  // [height, width], float64

 private:
  std::vector<double> taps_;
  at::Tensor whole_;
};

struct Padding {
  int64_t left = 0, right = 0, top = 0, bottom = 0;

  static Padding all(int64_t size) { return {size, size, size, size}; }
  // What keeps the size at exactly `factor` times, or one `factor`th of, the input's.
  static Padding for_upsampling(const Filter& filter, int64_t factor);
  static Padding for_downsampling(const Filter& filter, int64_t factor);

  Padding operator+(const Padding& other) const {
    return {left + other.left, right + other.right, top + other.top, bottom + other.bottom};
  }
  bool operator==(const Padding&) const = default;
};

struct Factors {
  int64_t x = 1, y = 1;
};

struct FirOptions {
  Factors up, down;
  Padding padding;
  bool flip_filter = false;
  double gain = 1;
};

at::Tensor upfirdn2d(const at::Tensor& x, const Filter& filter, const FirOptions& options);

// By a factor of 2, keeping the brightness.
at::Tensor upsample2d(const at::Tensor& x, const Filter& filter);
at::Tensor downsample2d(const at::Tensor& x, const Filter& filter);

}  // namespace topgan::ops
