// The arithmetic of bias_act and from_rgb, and of their derivatives, for one element. V is a number, or a
// SIMD vector of channels. Each backend has one loop that runs them all.
#pragma once

#include "ops/backend/pointwise.h"

namespace topgan::ops {

template <class V, class Real>
struct Element {
  PiecewiseLinear<Real> activation;
  Real noise;
  const Real* rgb_input;
  const V* inputs;
  const V* terms;
  V* outputs;
  V* sums;        // Added to.
  V* rgb_output;  // Added to.
  V slope;        // From the signs.
};

template <int kTerms, class V, class Real>
TOPGAN_INLINE V preactivation(V x, const V* terms, Real noise) {
  if constexpr (kTerms == kBiasTerms) {
    return x + terms[kBias];
  } else {
    return x * terms[kInputScale] + (terms[kNoiseStrength] * noise + terms[kBias]);
  }
}

// The gradient that reaches the activation from the features and from the colours.
template <int kTerms, class V, class Real>
TOPGAN_INLINE V gathered_gradient(V dy, const Real* drgb, const V* terms) {
  V gradient = dy * terms[kOutputScale];
  for (int term = kToRgb; term < kTerms; ++term) gradient += terms[term] * drgb[term - kToRgb];
  return gradient;
}

// Adds to the sums what a gradient of the preactivation, and a value of the activation, give each term.
template <int kTerms, class V, class Real>
TOPGAN_INLINE void add_term_gradients(const Element<V, Real>& at, V gradient, V activated) {
  at.sums[kBias] += gradient;
  at.sums[kInputScale] += gradient * at.inputs[0];
  at.sums[kNoiseStrength] += gradient * at.noise;
  at.sums[kOutputScale] += activated * at.inputs[1];
  for (int term = kToRgb; term < kTerms; ++term) at.sums[term] += activated * at.rgb_input[term - kToRgb];
}

inline constexpr int kSignedOutput = 1;  // Of this output, only the signs are kept.

// x, addend ↦ y, rgb
template <int kTermCount>
struct BiasActFormula {
  static constexpr int kTerms = kTermCount, kInputs = 2, kOutputs = 1, kSums = 0;
  static constexpr bool kDoubleBackward = false, kReadsRgb = false, kWritesRgb = kTerms == kAllTerms;

  template <class V, class Real>
  TOPGAN_INLINE static void apply(const Element<V, Real>& at) {
    const V activated = at.activation(preactivation<kTerms>(at.inputs[0], at.terms, at.noise));
    if constexpr (kTerms == kBiasTerms) {
      at.outputs[0] = activated + at.inputs[1];
      at.outputs[kSignedOutput] = activated;
    } else {
      at.outputs[0] = activated * at.terms[kOutputScale] + at.inputs[1];
    }
    for (int term = kToRgb; term < kTerms; ++term) at.rgb_output[term - kToRgb] += activated * at.terms[term];
  }
};

// dy, the slope ↦ dx, and the bias's gradient
struct SlopeFormula {
  static constexpr int kTerms = 0, kInputs = 1, kOutputs = 1, kSums = kBiasTerms;
  static constexpr bool kDoubleBackward = false, kReadsRgb = false, kWritesRgb = false;

  template <class V, class Real>
  TOPGAN_INLINE static void apply(const Element<V, Real>& at) {
    at.sums[kBias] += at.outputs[0] = at.inputs[0] * at.slope;
  }
};

// x, dy, drgb ↦ dx, and the terms' gradients
template <int kTermCount>
struct BiasActBackwardFormula {
  static constexpr int kTerms = kTermCount, kInputs = 2, kOutputs = 1, kSums = kTerms;
  static constexpr bool kDoubleBackward = false, kReadsRgb = kTerms == kAllTerms, kWritesRgb = false;

  template <class V, class Real>
  TOPGAN_INLINE static void apply(const Element<V, Real>& at) {
    const V input = preactivation<kTerms>(at.inputs[0], at.terms, at.noise);
    const V gradient =
        gathered_gradient<kTerms>(at.inputs[1], at.rgb_input, at.terms) * at.activation.slope(input);
    at.outputs[0] = gradient * at.terms[kInputScale];
    add_term_gradients<kTerms>(at, gradient, at.activation(input));
  }
};

// x, dy, ddx, drgb ↦ ddy, dx, ddrgb, and the terms' gradients. "dd" marks the gradient of a gradient.
//
// The backward pass is linear in dy and drgb, so ddy and ddrgb are the forward pass's derivative in the
// direction of ddx and the ddterms. The rest is the gradient of that, in which the slope is a constant.
template <int kTermCount>
struct BiasActDoubleBackwardFormula {
  static constexpr int kTerms = kTermCount, kInputs = 3, kOutputs = 2, kSums = kTerms;
  static constexpr bool kDoubleBackward = true, kReadsRgb = kTerms == kAllTerms, kWritesRgb = kReadsRgb;

  template <class V, class Real>
  TOPGAN_INLINE static void apply(const Element<V, Real>& at) {
    const V x = at.inputs[0];
    const V dy = at.inputs[1];
    const V ddx = at.inputs[2];
    const V* ddterms = at.terms + kTerms;
    const V input = preactivation<kTerms>(x, at.terms, at.noise);
    const V slope = at.activation.slope(input);
    const V activated = at.activation(input);
    const V tangent = (ddx * at.terms[kInputScale] + preactivation<kTerms>(x, ddterms, at.noise)) * slope;
    at.outputs[0] = tangent * at.terms[kOutputScale] + activated * ddterms[kOutputScale];
    for (int term = kToRgb; term < kTerms; ++term)
      at.rgb_output[term - kToRgb] += tangent * at.terms[term] + activated * ddterms[term];

    const V first = gathered_gradient<kTerms>(dy, at.rgb_input, at.terms) * slope;
    const V second = gathered_gradient<kTerms>(dy, at.rgb_input, ddterms) * slope;
    at.outputs[1] = second * at.terms[kInputScale] + first * ddterms[kInputScale];
    add_term_gradients<kTerms>(at, second, tangent);
    at.sums[kInputScale] += first * ddx;
  }
};

template <class V, class Real>
TOPGAN_INLINE V from_rgb_preactivation(const Element<V, Real>& at) {
  V sum = at.terms[kBias];
  for (int colour = 0; colour < kMaxColours; ++colour)
    sum += at.terms[kFromRgbWeight + colour] * at.rgb_input[colour];
  return sum;
}

// rgb ↦ y
struct FromRgbFormula {
  static constexpr int kTerms = kFromRgbTerms, kInputs = 0, kOutputs = 1, kSums = 0;
  static constexpr bool kDoubleBackward = false, kReadsRgb = true, kWritesRgb = false;

  template <class V, class Real>
  TOPGAN_INLINE static void apply(const Element<V, Real>& at) {
    at.outputs[0] = at.activation(from_rgb_preactivation(at));
  }
};

// dy, rgb ↦ dy times the slope, drgb, and the terms' gradients. Computing the slope again costs less than
// reading y.
struct FromRgbBackwardFormula {
  static constexpr int kTerms = kFromRgbTerms, kInputs = 1, kOutputs = 1, kSums = kTerms;
  static constexpr bool kDoubleBackward = false, kReadsRgb = true, kWritesRgb = true;

  template <class V, class Real>
  TOPGAN_INLINE static void apply(const Element<V, Real>& at) {
    const V gradient = at.inputs[0] * at.activation.slope(from_rgb_preactivation(at));
    at.outputs[0] = gradient;
    at.sums[kBias] += gradient;
    for (int colour = 0; colour < kMaxColours; ++colour) {
      at.sums[kFromRgbWeight + colour] += gradient * at.rgb_input[colour];
      at.rgb_output[colour] += gradient * at.terms[kFromRgbWeight + colour];
    }
  }
};

// A backward formula whose only input, dy, gets the upsampled branch added, which the loop puts after it. The
// sum is a second output, for the addend.
template <class Rule>
struct Branched : Rule {
  static constexpr int kOutputs = 2;

  template <class V, class Real>
  TOPGAN_INLINE static void apply(Element<V, Real> at) {
    const V dy = at.outputs[1] = at.inputs[0] + at.inputs[1];
    at.inputs = &dy;
    Rule::apply(at);
  }
};

template <class Rule>
inline constexpr bool kWritesSigns = std::is_same_v<Rule, BiasActFormula<kBiasTerms>>;
template <class Rule>
inline constexpr bool kReadsSigns = std::is_base_of_v<SlopeFormula, Rule>;

template <class Rule>
inline constexpr bool kIsBranched = false;
template <class Rule>
inline constexpr bool kIsBranched<Branched<Rule>> = true;

// How many values a formula finds in Element::terms, and which of Pointwise::terms each of them is.
template <class Rule>
inline constexpr int kLoadedTerms = Rule::kTerms * (Rule::kDoubleBackward ? 2 : 1);

template <class Rule>
TOPGAN_INLINE constexpr int term_index(int loaded) {
  return loaded < Rule::kTerms ? loaded : loaded - Rule::kTerms + kAllTerms;
}

template <template <int> class Rule, bool kSpecialised, class Body>
void with_term_count(int count, const Body& body) {
  if constexpr (kSpecialised) {
    if (count == kStyleTerms) return body(Rule<kStyleTerms>{});
  }
  body(Rule<kAllTerms>{});
}

// Calls body with the call's formula. The one with all terms serves any call with styles, so where speed
// matters little, the other need not be compiled.
template <bool kSpecialised, class Body>
void with_formula(const Pointwise& args, const Body& body) {
  switch (args.formula) {
    case Formula::kBiasAct:
      if (args.term_count == kBiasTerms) return body(BiasActFormula<kBiasTerms>{});
      return with_term_count<BiasActFormula, kSpecialised>(args.term_count, body);
    case Formula::kSlope:
      if (args.branch.x != nullptr) return body(Branched<SlopeFormula>{});
      return body(SlopeFormula{});
    case Formula::kBiasActBackward:
      return with_term_count<BiasActBackwardFormula, kSpecialised>(args.term_count, body);
    case Formula::kBiasActDoubleBackward:
      return with_term_count<BiasActDoubleBackwardFormula, kSpecialised>(args.term_count, body);
    case Formula::kFromRgb:
      return body(FromRgbFormula{});
    case Formula::kFromRgbBackward:
      if (args.branch.x != nullptr) return body(Branched<FromRgbBackwardFormula>{});
      return body(FromRgbBackwardFormula{});
  }
}

// The same for a call with a filter. It also gives the filter's factor down.
template <class Body>
void with_filtered_formula(const Pointwise& args, const Body& body) {
  constexpr std::integral_constant<int, 1> kBlur;
  constexpr std::integral_constant<int, kBranchFactor> kBranch;
  if (args.formula == Formula::kFromRgb) return body(FromRgbFormula{}, kBranch);
  if (args.formula == Formula::kBiasActBackward) return body(BiasActBackwardFormula<kStyleTerms>{}, kBlur);
  if (args.filter.vertical.down == 1) return body(BiasActFormula<kBiasTerms>{}, kBlur);
  body(BiasActFormula<kBiasTerms>{}, kBranch);
}

}  // namespace topgan::ops
