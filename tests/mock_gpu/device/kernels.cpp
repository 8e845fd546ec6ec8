// A kernel's argument begins with its op's struct from ops/backend. That struct goes to the emulator's build
// of the same source, which launches the same kernel. A new op needs a `list_operands` and a row at the end.
#include "tests/mock_gpu/device/kernels.h"

#include <span>

#include "tests/mock_gpu/device/memory.h"
#include "tests/mock_gpu/device/report.h"
#include "tests/mock_gpu/device/streams.h"
#include "tests/ops/emulator/emulator.h"

namespace topgan::mock {
namespace {

int64_t size_of(ops::Type type) {
  return type == ops::Type::kFloat64 ? 8 : (type == ops::Type::kFloat32 ? 4 : 2);
}
int64_t real_size(ops::Type type) { return std::max<int64_t>(size_of(type), 4); }
int64_t area(ops::Extent extent) { return extent.height * extent.width; }

// Collects what a launch reads and writes, and points the struct at the bytes on the host.
struct Operands {
  Task task;
  int64_t traffic = 0;

  template <class T>
  void add(T*& pointer, int64_t bytes, bool writes = !std::is_const_v<T>) {
    if (pointer == nullptr || bytes == 0) return;
    if (block_around(pointer, bytes) == 0)
      violation(text("illegal address: ", task.name, " goes beyond a tensor, or gets one that was freed"));
    task.accesses.push_back({pointer, static_cast<size_t>(bytes), writes});
    traffic += bytes;
    pointer = reinterpret_cast<T*>(bytes_of(pointer));
  }

  void add_rows(std::span<ops::PerSample> terms, int64_t samples, int64_t length, ops::Type type) {
    for (ops::PerSample& term : terms) {
      if (term.data != nullptr && term.stride != 0)
        traffic -= (samples - 1) * (term.stride - length) * real_size(type);  // The gaps between the rows.
      add(term.data, ((samples - 1) * term.stride + length) * real_size(type));
    }
  }
};

void list_operands(ops::Pointwise& args, Operands& operands) {
  const int64_t pixels = args.samples * args.pixels;
  const int64_t real = real_size(args.type);
  for (const void*& input : args.inputs) operands.add(input, pixels * args.channels * size_of(args.type));
  for (void*& output : args.outputs) operands.add(output, pixels * args.channels * size_of(args.type));
  operands.add(args.branch.x, args.samples * area(args.branch.in) * args.channels * size_of(args.type));
  operands.add(args.filter.y, args.samples * area(args.filter.out) * args.channels * size_of(args.type));
  operands.add(args.signs, pixels * ops::sign_bytes(args.type, args.channels),
               args.formula == ops::Formula::kBiasAct);
  operands.add(args.rgb_input, pixels * args.colours * real);
  operands.add(args.rgb_output, args.split.channel_groups * pixels * args.colours * real);
  operands.add(args.sums, args.samples * args.split.chunks * args.term_count * args.channels * real);
  operands.add_rows({&args.noise, 1}, args.samples, args.pixels, args.type);
  operands.add_rows(args.terms, args.samples, args.channels, args.type);
}

int64_t image_bytes(const ops::Upfirdn2d& args, ops::Extent extent) {
  return args.samples * args.channels * area(extent) * size_of(args.type);
}

void list_operands(ops::Upfirdn2d& args, Operands& operands) {
  operands.add(args.x, image_bytes(args, args.in));
  operands.add(args.addend, image_bytes(args, args.out));
  operands.add(args.y, image_bytes(args, args.out));
}

void list_operands(ops::BlurBiasAct& args, Operands& operands) {
  ops::Upfirdn2d& blur = args.blur;
  list_operands(blur, operands);
  operands.add(args.blurred, image_bytes(blur, blur.out));
  operands.add(args.signs, blur.samples * area(blur.out) * ops::sign_bytes(blur.type, blur.channels));
  operands.add(args.sums, blur.samples * args.chunks * blur.channels * real_size(blur.type));
  operands.add_rows({&args.noise, 1}, blur.samples, area(blur.out), blur.type);
  operands.add_rows(args.terms, blur.samples, blur.channels, blur.type);
}

void list_operands(ops::FilteredLreluPass& args, Operands& operands) {
  const int64_t per_pixel = args.samples * args.channels * size_of(args.type);
  operands.add(args.x, per_pixel * area(args.in));
  operands.add(args.y, per_pixel * area(args.out));
  operands.add(args.partner, per_pixel * area(args.out));
  operands.add(args.signs, args.sign_words() * 2, args.sign_use == ops::SignUse::kWrite);
  operands.add(args.sums, args.samples * args.tiles * 2 * args.channels * real_size(args.type));
  for (ops::PerSample* term : {&args.x_scale, &args.bias, &args.y_scale})
    operands.add_rows({term, 1}, args.samples, args.channels, args.type);
}

void list_operands(ops::ScaleWeights& args, Operands& operands) {
  const int64_t real = size_of(args.type);
  operands.add(args.squares, real * args.count * args.most_outputs * args.most_inputs, !args.backward);
  for (ops::WeightLayer& layer : std::span(args.layers, args.count)) {
    const int64_t weights = int64_t{layer.outputs} * layer.inputs * layer.taps;
    operands.add(layer.weight, weights * real);
    operands.add(layer.scaled, weights * size_of(layer.type), !args.backward);
    operands.add(layer.gradient, weights * real);
  }
}

void list_operands(ops::Warp& args, Operands& operands) {
  const ops::Extent grid{ops::warp_grid_size(args.extent.height), ops::warp_grid_size(args.extent.width)};
  const int64_t per_pixel = args.samples * args.channels * size_of(args.type);
  operands.add(args.matrices, args.samples * 6 * size_of(args.type));
  operands.add(args.source, per_pixel * area(args.adjoint ? grid : args.extent));
  operands.add(args.target, per_pixel * area(args.adjoint ? args.extent : grid));
}

void list_operands(ops::RandomFill& args, Operands& operands) {
  operands.add(args.step, sizeof(int64_t));
  operands.add(args.values, args.samples * args.values_per_sample * sizeof(float));
}

void list_operands(ops::AdamUpdate& args, Operands& operands) {
  for (void** buffer : {&args.parameters, &args.second_moments})
    operands.add(*buffer, args.size * size_of(args.type));
  operands.traffic *= 2;  // Each is read and written.
  operands.add(args.gradients, args.size * size_of(args.type));
  operands.add(args.non_finite, sizeof(int64_t));
}

void list_operands(ops::AugmentParameters& args, Operands& operands) {
  const int64_t per_draw = args.samples * ops::kTransforms * sizeof(float);
  operands.add(args.strength, sizeof(double));
  operands.add(args.uniforms, per_draw * ops::kUniformsPerTransform);
  operands.add(args.normals, per_draw * ops::kNormalsPerTransform);
  operands.add(args.parameters, args.samples * ops::kAugmentFields * sizeof(double));
}

struct Emulator {
  std::mutex in_use;
};

template <class Args>
void submit_op(void (*emulated)(const Args&, ops::Stream), const void* argument, cudaStream_t stream) {
  Args args = *static_cast<const Args*>(argument);
  Operands operands{{Args::kName}};
  list_operands(args, operands);
  count_launch(stream, Args::kName);
  count(&Activity::bytes, Args::kName, operands.traffic);
  operands.task.run = [emulated, args] {
    const std::scoped_lock lock(global<Emulator>().in_use);
    emulated(args, nullptr);
  };
  if (has_lost_values) operands.task.run = nullptr;  // The emulator is slow, and its inputs mean nothing now.
  submit(stream, std::move(operands.task));
}

}  // namespace

void submit_kernel(const std::string& kernel, const void* argument, cudaStream_t stream) {
  const auto takes = [&](const char* type) { return kernel.find(text("::", type)) != std::string::npos; };
  const ops::Backend& emulated = ops::emulated::kBackend;
  if (takes("ChunkLaunch<") || takes("StripLaunch<")) return submit_op(emulated.pointwise, argument, stream);
  if (takes("BlurLaunch<")) return submit_op(emulated.blur_bias_act, argument, stream);
  if (takes("BandLaunch<")) return submit_op(emulated.filtered_lrelu, argument, stream);
  if (takes("FirLaunch<")) return submit_op(emulated.upfirdn2d, argument, stream);
  if (takes("ScaleWeights)")) return submit_op(emulated.scale_weights, argument, stream);
  if (takes("Warp)")) return submit_op(emulated.warp, argument, stream);
  if (takes("RandomFill)")) return submit_op(emulated.random_fill, argument, stream);
  if (takes("AdamUpdate)")) return submit_op(emulated.adam_update, argument, stream);
  if (takes("AugmentParameters)")) return submit_op(emulated.augment_parameters, argument, stream);
  violation("the mock has no values for " + kernel);
}

}  // namespace topgan::mock
