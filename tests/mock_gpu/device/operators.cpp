// Gives LibTorch's CUDA operators values. Each first runs its real CUDA host code, which checks its
// arguments, allocates its results and makes its launches. The CPU's kernel then fills those results, as a
// task of the stream.
#include <ATen/Context.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/util/ScopeExit.h>
#include <torch/library.h>

#include <cstring>
#include <set>

#include "tests/mock_gpu/device/memory.h"
#include "tests/mock_gpu/device/operator_costs.h"
#include "tests/mock_gpu/device/report.h"
#include "tests/mock_gpu/device/streams.h"

namespace topgan::mock {
namespace {

using c10::DispatchKey;
using c10::IValue;
using torch::jit::Stack;

template <class T, class Value>
auto set_for_scope(T& variable, Value value) {
  return c10::make_scope_exit([&variable, before = std::exchange(variable, value)] { variable = before; });
}

IValue map_tensors(const IValue& value, const std::function<at::Tensor(const at::Tensor&)>& change) {
  if (value.isTensor()) return value.toTensor().defined() ? IValue(change(value.toTensor())) : value;
  if (!value.isList()) return value;
  const c10::impl::GenericList list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) list.set(i, map_tensors(list.get(i), change));
  return list;
}

std::vector<at::Tensor> tensors_of(c10::ArrayRef<IValue> values) {
  std::vector<at::Tensor> tensors;
  for (const IValue& value : values)
    map_tensors(value, [&](const at::Tensor& tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

// It owns nothing, as a kernel's pointer does not.
at::Tensor host_view(const at::Tensor& tensor) {
  c10::Storage storage(c10::Storage::use_byte_size_t(), tensor.storage().nbytes(),
                       c10::DataPtr(bytes_of(tensor.storage().data()), c10::kCPU));
  at::Tensor view = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(DispatchKey::CPU), tensor.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  return view;
}

// A launch takes the value that a tensor of the host has now.
at::Tensor frozen(const at::Tensor& tensor) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  at::Tensor copy = tensor.clone();
  if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) copy.unsafeGetTensorImpl()->set_wrapped_number(true);
  return copy;
}

void track_blocks() {
  static std::once_flag once;
  std::call_once(once, [] {
    at::globalContext().lazyInitDevice(c10::kCUDA);
    c10::cuda::CUDACachingAllocator::attachAllocatorTraceTracker([](const auto& entry) {
      const void* address = address_of(entry.addr_);
      if (entry.action_ == entry.FREE_REQUESTED) remove_block(address);
      if (entry.action_ != entry.ALLOC) return;
      add_block(address, entry.size_);
      poison(static_cast<cudaStream_t>(entry.stream_), address, entry.size_);
    });
  });
}

Stack run_on_cpu(const c10::OperatorHandle& op, Stack stack) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  const std::string& name = op.schema().name();
  // These add in float32 on a GPU, and are very slow in half precision on a CPU.
  const bool widens =
      !op.schema().is_mutable() && (name.find("convolution") != std::string::npos || name.ends_with("mm"));
  for (IValue& value : stack) {
    if (value.isDevice()) value = c10::Device(c10::kCPU);
    if (!widens) continue;
    value =
        map_tensors(value, [](const at::Tensor& t) { return t.element_size() == 2 ? t.to(at::kFloat) : t; });
  }
  // Only a GPU has these two. The first result is enough for inference.
  const auto tensor = [&](size_t i) { return stack[i].toOptional<at::Tensor>().value_or(at::Tensor()); };
  if (name == "aten::_scaled_dot_product_efficient_attention") {
    return {at::scaled_dot_product_attention(tensor(0), tensor(1), tensor(2),
                                             stack[3].toOptional<at::Tensor>(), 0, stack[6].toBool(),
                                             stack[7].toOptional<double>())};
  }
  if (name == "aten::cudnn_batch_norm") {
    return {std::get<0>(at::native_batch_norm(tensor(0), tensor(1), tensor(2), tensor(3), tensor(4),
                                              stack[5].toBool(), stack[6].toDouble(), stack[7].toDouble()))};
  }
  op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::CPU), &stack);
  return stack;
}

void fill_results(const Stack& results, const Stack& computed) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  for (size_t i = 0; i < computed.size(); ++i) {
    const std::vector<at::Tensor> targets = tensors_of(results[i]);
    const std::vector<at::Tensor> sources = tensors_of(computed[i]);
    for (size_t j = 0; j < std::min(targets.size(), sources.size()); ++j) {
      if (targets[j].numel() > 0 && sources[j].numel() > 0) targets[j].copy_(sources[j]);
    }
  }
}

void submit_values(const c10::OperatorHandle& op, const Stack& arguments, c10::ArrayRef<IValue> results) {
  const c10::FunctionSchema& schema = op.schema();
  Task task{schema.name()};
  c10::Device device = c10::kCPU;
  const auto lend = [&](const IValue& value, bool is_written) {
    return map_tensors(value, [&](const at::Tensor& tensor) {
      if (!tensor.is_cuda()) return frozen(tensor);
      device = tensor.device();
      size_t last = 0;
      for (int64_t dim = 0; dim < tensor.dim(); ++dim) last += (tensor.size(dim) - 1) * tensor.stride(dim);
      if (tensor.numel() > 0)
        task.accesses.push_back({tensor.const_data_ptr(), (last + 1) * tensor.element_size(), is_written});
      return host_view(tensor);
    });
  };
  Stack inputs;
  Stack outputs;
  for (size_t i = 0; i < arguments.size(); ++i)
    inputs.push_back(lend(arguments[i], schema.is_mutable({c10::SchemaArgType::input, i})));
  for (size_t i = 0; i < results.size(); ++i)
    outputs.push_back(schema.returns()[i].alias_info() == nullptr ? lend(results[i], true) : IValue());
  if (task.accesses.empty()) return;
  task.run = [op, inputs, outputs] { fill_results(outputs, run_on_cpu(op, inputs)); };
  // So that a run without values passes its checks for finite ones.
  if (!has_all_values() && task.name == "aten::all") {
    task.run = [result = task.accesses.back()] { std::memset(bytes_of(result.address), 1, result.bytes); };
    task.ignores_value_limit = true;
  }
  const c10::cuda::CUDAGuard on_device(device);
  submit(c10::cuda::getCurrentCUDAStream().stream(), std::move(task));
}

// Their real code would read a count or a status that no kernel has written.
bool reads_own_results(const c10::OperatorHandle& op, c10::ArrayRef<IValue> arguments) {
  const std::string& name = op.schema().name();
  if (name.starts_with("aten::_linalg_svd") || name == "aten::equal") return true;
  if (name != "aten::index") return op.hasTag(at::Tag::dynamic_output_shape);
  return std::ranges::any_of(tensors_of(arguments[1]),
                             [](const at::Tensor& index) { return index.scalar_type() == at::kBool; });
}

void run_through_host(const c10::OperatorHandle& op, Stack arguments, Stack& stack) {
  const auto unmuted = set_for_scope(is_muted, false);
  const c10::Device device = tensors_of(arguments).at(0).device();
  torch::jit::drop(stack, arguments.size());
  for (IValue& value : arguments) value = map_tensors(value, [](const at::Tensor& t) { return t.cpu(); });
  for (const IValue& result : run_on_cpu(op, arguments))
    stack.push_back(map_tensors(result, [&](const at::Tensor& t) { return t.to(device); }));
}

// Views, allocations and reads of a number need only the runtime.
bool computes(const c10::FunctionSchema& schema) {
  const std::set<std::string> plain = {
      "aten::resize_",       "aten::set_",      "aten::_local_scalar_dense",
      "aten::record_stream", "aten::is_set_to", "aten::_efficientzerotensor"};
  const std::vector<c10::Argument>& results = schema.returns();
  const bool is_view =
      !results.empty() && results[0].alias_info() != nullptr && !results[0].alias_info()->isWrite();
  return !is_view && !schema.name().starts_with("aten::empty") && !plain.contains(schema.name());
}

class Operator : public c10::OperatorKernel {
 public:
  explicit Operator(const c10::OperatorHandle& op)
      : real_(op.getComputedKernelForDispatchKey(DispatchKey::CUDA)), computes_(computes(op.schema())) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
    track_blocks();
    const c10::FunctionSchema& schema = op.schema();
    const auto named = set_for_scope(current_operator, is_muted ? current_operator : &schema.name());
    if (!computes_) return real_.callBoxed(op, keys, stack);
    const Stack arguments = torch::jit::last(*stack, schema.arguments().size()).vec();
    if (reads_own_results(op, arguments)) return run_through_host(op, arguments, *stack);
    const bool is_transfer = schema.name() == "aten::copy_" &&
                             arguments[0].toTensor().is_cuda() != arguments[1].toTensor().is_cuda();
    if (is_transfer || is_muted) return real_.callBoxed(op, keys, stack);
    {
      const auto muted = set_for_scope(is_muted, true);
      real_.callBoxed(op, keys, stack);
    }
    const c10::ArrayRef<IValue> results = torch::jit::last(*stack, schema.returns().size());
    count_cost(schema, arguments, results);
    submit_values(op, arguments, results);
  }

 private:
  c10::SafeKernelFunction real_;
  bool computes_;
};

struct Silence : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

[[gnu::constructor]] void wrap_operators() {
  // These choose by the device inside one kernel.
  const std::set<std::string> composite = {"aten::copy_", "aten::convolution", "aten::_convolution",
                                           "aten::convolution_backward"};
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard no_override_warning(&silence);
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten", DispatchKey::CUDA, __FILE__, __LINE__);
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const auto op = c10::Dispatcher::singleton().findSchema(name);
    if (!op || !name.name.starts_with("aten::")) continue;
    if (!op->hasKernelForDispatchKey(DispatchKey::CUDA) && !composite.contains(c10::toString(name))) continue;
    library->impl(c10::toString(name).c_str(),
                  torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Operator>(*op)));
  }
}

}  // namespace
}  // namespace topgan::mock
