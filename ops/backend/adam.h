#pragma once

#include "ops/backend/scalar_math.h"
#include "ops/backend/tensor_types.h"

namespace topgan::ops {

struct AdamUpdate {
  static constexpr const char* kName = "adam_update";

  Type type;  // Float32 or float64.
  int64_t size;
  double learning_rate, beta2, bias_correction, epsilon;
  void* parameters;
  const void* gradients;
  void* second_moments;
  int64_t* non_finite;  // The count is added to it.
};

inline constexpr double kInfiniteGradient = 1e5;  // What stands in for ∞. NaN becomes 0.

template <class Real>
struct AdamRule {
  Real learning_rate, beta2, share, inverse_correction, epsilon;

  TOPGAN_INLINE explicit AdamRule(const AdamUpdate& update)
      : learning_rate(update.learning_rate),
        beta2(update.beta2),
        share(1 - update.beta2),
        inverse_correction(1 / update.bias_correction),
        epsilon(update.epsilon) {}

  // Returns 1 if the gradient was not finite. It has no branches, so that loops over it vectorise.
  TOPGAN_INLINE int operator()(Real& parameter, Real raw, Real& second_moment) const {
    const bool finite = raw * 0 == 0;
    const Real stand_in = (static_cast<Real>(raw > 0) - static_cast<Real>(raw < 0)) * Real{kInfiniteGradient};
    const Real used = finite ? raw : stand_in;
    second_moment = beta2 * second_moment + share * used * used;
    parameter -= learning_rate * used / (std::sqrt(second_moment * inverse_correction) + epsilon);
    return finite ? 0 : 1;
  }
};

}  // namespace topgan::ops
