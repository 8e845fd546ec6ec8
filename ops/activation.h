#pragma once

#include <cstdint>
#include <limits>

namespace topgan::ops {

enum class Nonlinearity : uint8_t {
  kLinear,
  kRelu,
  kLeakyRelu,
  kTanh,
  kSigmoid,
  kElu,
  kSelu,
  kSoftplus,
  kSwish
};

inline constexpr double kSqrt2 = 1.4142135623730951;
inline constexpr double kNoClamp = std::numeric_limits<double>::infinity();

// v ↦ clip(gain · φ(v), −clamp, clamp). Clipped elements pass no gradient.
struct Activation {
  Nonlinearity nonlinearity = Nonlinearity::kLinear;
  double gain = 1;
  double clamp = kNoClamp;
  double alpha = 0.2;  // The leaky ReLU's slope below zero.
};

}  // namespace topgan::ops
