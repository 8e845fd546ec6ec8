// How kernels see a tensor. Images are dense and channels-last, and start on a 16-byte boundary. `Type` is
// that of images; per-channel terms, noise and sums are float64 beside float64 images, and float32 beside all
// others.
#pragma once

#include <cstdint>
#include <type_traits>

namespace topgan::ops {

struct Extent {
  int64_t height, width;
};

enum class Type : uint8_t { kFloat32, kFloat64, kFloat16, kBfloat16 };

// The type in which elements stored as T are computed.
template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Calls body(T{}) with the C++ type that stores `type`, which is float32 or float64.
template <class Body>
void with_real_type(Type type, const Body& body) {
  if (type == Type::kFloat64) return body(double{});
  body(float{});
}

// The same for any type, given the backend's own two for half precision.
template <class Float16, class Bfloat16, class Body>
void with_type(Type type, const Body& body) {
  if (type == Type::kFloat16) return body(Float16{});
  if (type == Type::kBfloat16) return body(Bfloat16{});
  with_real_type(type, body);
}

}  // namespace topgan::ops
