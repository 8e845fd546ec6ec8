#pragma once

#include "ops/activation.h"
#include "ops/formulas/scalar.h"

namespace topgan::ops {

inline constexpr double kSeluScale = 1.0507009873554805;
inline constexpr double kSeluAlpha = 1.6732632423543772;

TOPGAN_INLINE bool is_piecewise_linear(Nonlinearity nonlinearity) {
  return nonlinearity <= Nonlinearity::kLeakyRelu;
}

template <class V>
struct Activated {
  V value, slope;
};

// Keeps NaN, so that a diverging network is seen to diverge.
template <class V, class Real>
TOPGAN_INLINE Activated<V> clipped(V value, V slope, Real clamp) {
  const V limit = V{} + clamp;
  const V below = value > limit ? limit : value;
  return {below < -limit ? -limit : below, ((value >= limit) | (value <= -limit)) ? V{} : slope};
}

// Linear, ReLU and leaky ReLU. V is Real, or a SIMD vector of it.
template <class Real>
struct PiecewiseLinear {
  static constexpr bool kVectorised = true;
  Real positive, negative, clamp;

  TOPGAN_INLINE explicit PiecewiseLinear(const Activation& activation)
      : positive(activation.gain), negative(activation.gain), clamp(activation.clamp) {
    if (activation.nonlinearity == Nonlinearity::kRelu) negative = 0;
    if (activation.nonlinearity == Nonlinearity::kLeakyRelu) negative = activation.gain * activation.alpha;
  }

  template <class V>
  TOPGAN_INLINE Activated<V> operator()(V input) const {
    const V slope = input > V{} ? V{} + positive : V{} + negative;
    return clipped<V>(input * slope, slope, clamp);
  }

  // Holds when neither slope is negative, since the output then has the input's sign.
  template <class V>
  TOPGAN_INLINE V slope_at_output(V output) const {
    return clipped<V>(output, output > V{} ? V{} + positive : V{} + negative, clamp).slope;
  }
};

// All other activations.
template <class Real>
struct Smooth {
  static constexpr bool kVectorised = false;
  Nonlinearity nonlinearity;
  Real gain, clamp;

  TOPGAN_INLINE explicit Smooth(const Activation& activation)
      : nonlinearity(activation.nonlinearity), gain(activation.gain), clamp(activation.clamp) {}

  TOPGAN_INLINE Activated<Real> operator()(Real input) const {
    const Activated<Real> plain = unscaled(input);
    return clipped<Real>(plain.value * gain, plain.slope * gain, clamp);
  }

 private:
  TOPGAN_INLINE static Activated<Real> exponential_unit(Real input, Real scale, Real alpha) {
    if (input > 0) return {scale * input, scale};
    return {scale * alpha * std::expm1(input), scale * alpha * std::exp(input)};
  }

  TOPGAN_INLINE Activated<Real> unscaled(Real input) const {
    if (nonlinearity == Nonlinearity::kElu) return exponential_unit(input, 1, 1);
    if (nonlinearity == Nonlinearity::kSelu) return exponential_unit(input, kSeluScale, kSeluAlpha);
    if (nonlinearity == Nonlinearity::kTanh) {
      const Real value = std::tanh(input);
      return {value, 1 - value * value};
    }
    const Real decay = std::exp(-std::fabs(input));  // Never overflows.
    const Real sigmoid = (input > 0 ? 1 : decay) / (1 + decay);
    if (nonlinearity == Nonlinearity::kSigmoid) return {sigmoid, sigmoid * (1 - sigmoid)};
    if (nonlinearity == Nonlinearity::kSoftplus)
      return {greater<Real>(input, 0) + std::log1p(decay), sigmoid};
    return {input * sigmoid, sigmoid * (1 + input * (1 - sigmoid))};
  }
};

}  // namespace topgan::ops
