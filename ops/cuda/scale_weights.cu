// A block takes one output channel of one layer, and a thread some of its input channels.
#include "ops/cuda/launch.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

// All threads must call it.
template <class Real>
__device__ Real largest_magnitude(const Real* values, int count) {
  __shared__ Real largest[kBlockThreads];
  Real own = 0;
  for (int i = static_cast<int>(threadIdx.x); i < count; i += kBlockThreads)
    own = max(own, std::fabs(values[i]));
  largest[threadIdx.x] = own;
  for (unsigned half = kBlockThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) largest[threadIdx.x] = max(largest[threadIdx.x], largest[threadIdx.x + half]);
  }
  __syncthreads();
  return largest[0];
}

template <class T>
__device__ void scale_row(const ScaleWeights& args, const WeightLayer& layer, RealOf<T>* squares) {
  using Real = RealOf<T>;
  const int64_t output = blockIdx.x;
  const int64_t first = output * layer.taps * layer.inputs;
  const Real* weight = static_cast<const Real*>(layer.weight) + first;
  T* scaled = static_cast<T*>(layer.scaled);
  const Real factor = static_cast<Real>(layer.gain) /
                      (layer.normalised ? largest_magnitude(weight, layer.taps * layer.inputs) : Real{1});
  for (int input = static_cast<int>(threadIdx.x); input < layer.inputs; input += kBlockThreads) {
    const Real twice_gradient = args.backward && squares != nullptr ? 2 * squares[input] : 0;
    Real sum = 0;
    for (int tap = 0; tap < layer.taps; ++tap) {
      const int at = tap * layer.inputs + input;
      const Real value = weight[at] * factor;
      if (args.backward) {
        const Real direct =
            scaled != nullptr ? static_cast<Real>(scaled[layer.scaled_index(output, tap, input)]) : 0;
        static_cast<Real*>(layer.gradient)[first + at] = (direct + value * twice_gradient) * factor;
      } else {
        if (scaled != nullptr) scaled[layer.scaled_index(output, tap, input)] = static_cast<T>(value);
        sum += value * value;
      }
    }
    if (!args.backward && squares != nullptr) squares[input] = sum;
  }
}

template <class Real>
__global__ void __launch_bounds__(kBlockThreads) scale_rows(const __grid_constant__ ScaleWeights args) {
  const WeightLayer& layer = args.layers[blockIdx.y];
  const bool in_layer = static_cast<int>(blockIdx.x) < layer.outputs;
  auto* squares = static_cast<Real*>(args.squares);
  if (squares != nullptr)
    squares += (int64_t{blockIdx.y} * args.most_outputs + blockIdx.x) * args.most_inputs;
  if (squares != nullptr && !args.backward) {
    for (int input = (in_layer ? layer.inputs : 0) + static_cast<int>(threadIdx.x); input < args.most_inputs;
         input += kBlockThreads)
      squares[input] = 0;
  }
  if (!in_layer) return;
  if constexpr (std::is_same_v<Real, float>) {
    if (layer.type == Type::kFloat16) return scale_row<__half>(args, layer, squares);
    if (layer.type == Type::kBfloat16) return scale_row<__nv_bfloat16>(args, layer, squares);
  }
  scale_row<Real>(args, layer, squares);
}

}  // namespace

void scale_weights(const ScaleWeights& args, Stream stream) {
  with_real_type(args.type, [&](auto element) {
    launch(scale_rows<decltype(element)>, blocks(args.most_outputs, args.count), stream, args);
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
