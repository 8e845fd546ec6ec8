#include "ops/backend/backend.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/simd.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <class Real>
Real largest_magnitude(const Real* values, int64_t count) {
  Real largest = 0;
#pragma omp simd reduction(max : largest)
  for (int64_t i = 0; i < count; ++i) largest = max(largest, max(values[i], -values[i]));
  return largest;
}

template <class T>
void scale_row(const ScaleWeights& args, const WeightLayer layer, int64_t output, RealOf<T>* squares) {
  using Real = RealOf<T>;
  const int64_t length = int64_t{layer.taps} * layer.inputs;
  const Real* weight = static_cast<const Real*>(layer.weight) + output * length;
  T* scaled = static_cast<T*>(layer.scaled);
  const Real factor =
      static_cast<Real>(layer.gain) / (layer.normalised ? largest_magnitude(weight, length) : Real{1});
  const auto compute = [&]<class S>(S, int64_t tap, int64_t input) TOPGAN_INLINE_LAMBDA {
    const int64_t at = tap * layer.inputs + input;
    const auto value = S::load(weight + at) * factor;
    if (args.backward) {
      auto gradient =
          scaled != nullptr ? S::load(scaled + layer.scaled_index(output, tap, input)) : typename S::Value{};
      if (squares != nullptr) gradient += value * S::load(squares + input) * 2;
      S::store(static_cast<Real*>(layer.gradient) + output * length + at, gradient * factor);
    } else {
      if (scaled != nullptr) S::store(scaled + layer.scaled_index(output, tap, input), value);
      if (squares != nullptr) S::add_to(squares + input, value * value);
    }
  };
  for (int64_t tap = 0; tap < layer.taps; ++tap) {
    const int64_t adjacent = layer.transposed ? 0 : layer.inputs;
    for_lanes<Real>(adjacent,
                    [&](auto lanes, int64_t input) TOPGAN_INLINE_LAMBDA { compute(lanes, tap, input); });
    for (int64_t input = adjacent; input < layer.inputs; ++input) compute(Simd<Real, 1>{}, tap, input);
  }
}

// Takes the same part of every layer, since they differ in size.
void scale_part(const ScaleWeights& args, Range rows) {
  for (int index = 0; index < args.count; ++index) {
    const WeightLayer& layer = args.layers[index];
    with_type<Float16, Bfloat16>(layer.type, [&]<class T>(T) {
      const auto squares_of = [&](int64_t output) {
        auto* squares = static_cast<RealOf<T>*>(args.squares);
        return squares != nullptr ? squares + (int64_t{index} * args.most_outputs + output) * args.most_inputs
                                  : nullptr;
      };
      const auto for_share = [&](int64_t first, int64_t count, const auto& body) {
        for (int64_t i = count * rows.begin / args.most_outputs; i < count * rows.end / args.most_outputs;
             ++i)
          body(first + i);
      };
      const auto clear = [&](int64_t output) {
        if (args.squares != nullptr && !args.backward)
          std::memset(squares_of(output), 0, args.most_inputs * sizeof(RealOf<T>));
      };
      for_share(layer.outputs, args.most_outputs - layer.outputs, clear);
      for_share(0, layer.outputs, [&](int64_t output) {
        clear(output);
        scale_row<T>(args, layer, output, squares_of(output));
      });
    });
  }
}

}  // namespace

void scale_weights(const ScaleWeights& args, Stream /*stream*/) {
  int64_t elements = 0;
  for (int index = 0; index < args.count; ++index)
    elements += int64_t{args.layers[index].outputs} * args.layers[index].taps * args.layers[index].inputs;
  parallel_for(ScaleWeights::kName, args.most_outputs, elements, [&](Range rows) { scale_part(args, rows); });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
