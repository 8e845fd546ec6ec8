#include "bench/stand_in/kernel_scope.h"

#include "ops/cuda/geometry.h"

namespace topgan::bench {
namespace {

const ops::Backend* served = nullptr;

int64_t size_of(ops::Type type) {
  return type == ops::Type::kFloat64 ? 8 : (type == ops::Type::kFloat32 ? 4 : 2);
}
int64_t real_size(ops::Type type) { return std::max<int64_t>(size_of(type), 4); }
int64_t area(ops::Extent extent) { return extent.height * extent.width; }

int64_t present(std::initializer_list<const void*> tensors) {
  return std::ranges::count_if(tensors, [](const void* tensor) { return tensor != nullptr; });
}

int64_t values_in(std::span<const ops::PerSample> terms, int64_t samples, int64_t length) {
  int64_t values = 0;
  for (const ops::PerSample& term : terms)
    values += present({term.data}) * (term.stride == 0 ? 1 : samples) * length;
  return values;
}

// The bytes that a launch reads and writes.

int64_t traffic(const ops::Pointwise& args) {
  const int64_t pixels = args.samples * args.pixels;
  const int64_t images =
      present({args.inputs[0], args.inputs[1], args.inputs[2], args.outputs[0], args.outputs[1]});
  const int64_t pictures = present({args.rgb_input}) + present({args.rgb_output}) * args.split.channel_groups;
  const int64_t sums =
      present({args.sums}) * args.samples * args.split.chunks * args.term_count * args.channels;
  return images * pixels * args.channels * size_of(args.type) +
         (pictures * pixels * args.colours + sums + values_in({&args.noise, 1}, args.samples, args.pixels) +
          values_in(args.terms, args.samples, args.channels)) *
             real_size(args.type);
}

int64_t traffic(const ops::Upfirdn2d& args) {
  return args.samples * args.channels * (area(args.in) + present({args.y, args.addend}) * area(args.out)) *
         size_of(args.type);
}

int64_t traffic(const ops::BlurBiasAct& args) {
  const ops::Upfirdn2d& blur = args.blur;
  const int64_t planes = blur.samples * blur.channels;
  return traffic(blur) +
         present({args.blurred, args.unblurred}) * planes * area(blur.out) * size_of(blur.type) +
         (present({args.sums}) * planes * args.chunks +
          values_in({&args.noise, 1}, blur.samples, area(blur.out)) +
          values_in(args.terms, blur.samples, blur.channels)) *
             real_size(blur.type);
}

int64_t traffic(const ops::ScaleWeights& args) {
  int64_t bytes =
      present({args.squares}) * args.count * args.most_outputs * args.most_inputs * size_of(args.type);
  for (const ops::WeightLayer& layer : std::span(args.layers, args.count)) {
    bytes += int64_t{layer.outputs} * layer.inputs * layer.taps *
             (present({layer.weight, layer.gradient}) * size_of(args.type) +
              present({layer.scaled}) * size_of(layer.type));
  }
  return bytes;
}

int64_t traffic(const ops::Warp& args) {
  const ops::Extent grid{ops::warp_grid_size(args.extent.height), ops::warp_grid_size(args.extent.width)};
  return args.samples * args.channels * (area(args.extent) + area(grid)) * size_of(args.type);
}

int64_t traffic(const ops::RandomFill& args) {
  return args.samples * args.values_per_sample * size_of(ops::Type::kFloat32);
}

// Parameters, gradients and moments are each read and written.
int64_t traffic(const ops::AdamUpdate& args) { return 6 * args.size * size_of(args.type); }

int64_t traffic(const ops::AugmentParameters& args) {
  return args.samples * ops::kTransforms * (ops::kUniformsPerTransform + ops::kNormalsPerTransform) *
         size_of(ops::Type::kFloat32);
}

template <auto kKernel>
void count_launches_of(ops::Backend& counting) {
  counting.*kKernel = [](const auto& args, ops::Stream stream) {
    run_kernel(args.kName, traffic(args), [args, stream] { (served->*kKernel)(args, stream); });
  };
}

template <auto... kKernels>
void count_launches(ops::Backend& counting) {
  (count_launches_of<kKernels>(counting), ...);
}

}  // namespace

KernelScope::KernelScope(const ops::Backend& kernels) : counting_(kernels) {
  using ops::Backend;
  served = &kernels;
  counting_.name = "cuda";
  counting_.convolution = nullptr;
  count_launches<&Backend::pointwise, &Backend::blur_bias_act, &Backend::scale_weights, &Backend::upfirdn2d,
                 &Backend::warp, &Backend::random_fill, &Backend::adam_update, &Backend::augment_parameters>(
      counting_);
  ops::override_backend(stand_in().type(), &counting_);
}

KernelScope::~KernelScope() { ops::override_backend(stand_in().type(), nullptr); }

const ops::Backend& cuda_geometry_only() {
  static constexpr ops::Backend kGeometry{"cuda", ops::cuda_geometry::pointwise_split,
                                          ops::cuda_geometry::fir_chunks};
  return kGeometry;
}

}  // namespace topgan::bench
