#include "bench/stand_in/stand_in.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <mutex>
#include <set>

#include "bench/stand_in/host_memory.h"
#include "bench/stand_in/operator_costs.h"

namespace topgan::bench {
namespace {

// Backward passes may run on a thread of the device's own, as they do on a GPU.
std::mutex activity_mutex;
Activity activity;
bool counting_only = false;

void count(Activity::Counts Activity::* kind, const std::string& name, int64_t amount = 1) {
  const std::scoped_lock lock(activity_mutex);
  (activity.*kind)[name] += amount;
}

// Replaces each tensor of an argument or a result, those in lists too.
void replace_tensors(c10::IValue& value, const std::function<at::Tensor(const at::Tensor&)>& replacement) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = replacement(value.toTensor());
  } else if (value.isList()) {
    const c10::impl::GenericList list = value.toList().copy();
    for (size_t i = 0; i < list.size(); ++i) {
      c10::IValue item = list.get(i);
      replace_tensors(item, replacement);
      list.set(i, std::move(item));
    }
    value = list;
  }
}

// LibTorch's own depthwise kernels, which serve where cuDNN does not, are written for contiguous tensors.
void check_depthwise_operands(std::span<const c10::IValue> arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const at::Tensor& weight = arguments[1].toTensor();
  const bool is_depthwise = arguments.back().toInt() > 1 && weight.size(1) == 1;
  TORCH_CHECK(!is_depthwise || (input.is_contiguous() && weight.is_contiguous()),
              "a depthwise convolution got the strides ", input.strides(), " and ", weight.strides());
}

// One call of an operator, which the CPU carries out in the same memory.
class Call {
 public:
  explicit Call(const c10::OperatorHandle& op) : op_(op), name_(op.schema().name()) {}

  void run(torch::jit::Stack& stack) {
    const std::vector<c10::Argument>& declared = op_.schema().arguments();
    const std::span arguments = std::span(stack).last(declared.size());
    const torch::jit::Stack given(arguments.begin(), arguments.end());
    if (makes_host_wait(arguments)) count(&Activity::waits, name_);
    if (name_ == "aten::convolution") check_depthwise_operands(arguments);

    for (size_t i = 0; i < arguments.size(); ++i) {
      const bool written = declared[i].alias_info() != nullptr && declared[i].alias_info()->isWrite();
      if (arguments[i].isDevice()) arguments[i] = c10::Device(c10::kCPU);
      replace_tensors(arguments[i], [&](const at::Tensor& tensor) { return lend(tensor, written); });
    }
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    if (counting_only && name_.starts_with("aten::convolution")) {
      allocate_convolution_results(op_.schema(), stack);
    } else {
      op_.callBoxed(stack);
    }
    for (const Loan& loan : loans_) {
      if (loan.written && !loan.original.is_cpu()) follow(loan.original, loan.host);
    }
    for (c10::IValue& result : std::span(stack).last(op_.schema().returns().size())) {
      replace_tensors(result, [&](const at::Tensor& tensor) { return take_back(tensor); });
    }
    if (is_launch()) count_launch(given, std::span(stack).last(op_.schema().returns().size()));
  }

 private:
  struct Loan {
    at::Tensor original, host;
    bool written;
  };

  bool is_copy() const { return name_ == "aten::copy_"; }

  bool is_launch() const {
    const std::vector<c10::Argument>& results = op_.schema().returns();
    const bool is_view =
        !results.empty() && results[0].alias_info() != nullptr && !results[0].alias_info()->isWrite();
    return !is_view && !name_.starts_with("aten::empty") && name_ != "aten::resize_";
  }

  void count_launch(std::span<const c10::IValue> arguments, std::span<const c10::IValue> results) const {
    const OperatorCost cost = cost_of(op_.schema(), arguments, results);
    count(&Activity::operations, name_, cost.launches);
    count(&Activity::bytes, name_, cost.bytes);
    if (cost.flops > 0) count(&Activity::flops, cost.number_type, cost.flops);
  }

  bool makes_host_wait(std::span<const c10::IValue> arguments) const {
    if (is_copy()) {
      const bool non_blocking = arguments[2].toBool();
      return arguments[0].toTensor().is_cpu() || (arguments[1].toTensor().is_cpu() && !non_blocking);
    }
    // Indexing has a shape that depends on the data only if an index is a mask.
    if (name_ == "aten::index" || name_ == "aten::_index_put_impl_") {
      return std::ranges::any_of(arguments[1].toListRef(), [](const c10::IValue& index) {
        return index.isTensor() && index.toTensor().defined() && index.toTensor().scalar_type() == at::kBool;
      });
    }
    return op_.hasTag(at::Tag::data_dependent_output) || op_.hasTag(at::Tag::dynamic_output_shape);
  }

  at::Tensor lend(const at::Tensor& tensor, bool written) {
    TORCH_CHECK(!tensor.is_cpu() || is_copy() || (tensor.dim() == 0 && !written), name_,
                " got a tensor of shape ", tensor.sizes(), " on the CPU beside one on the device");
    // Operators compare their arguments by identity, to tell an in-place call from an overlap.
    const auto earlier =
        std::ranges::find_if(loans_, [&](const Loan& loan) { return loan.original.is_same(tensor); });
    const at::Tensor host = earlier != loans_.end() ? earlier->host
                            : tensor.is_cpu()       ? tensor
                                                    : on_host(tensor);
    loans_.push_back({tensor, host, written});
    return host;
  }

  at::Tensor take_back(const at::Tensor& result) const {
    for (const Loan& loan : loans_) {
      if (loan.host.is_same(result)) return loan.original;
    }
    for (const Loan& loan : loans_) {
      if (loan.host.is_alias_of(result)) return on_device(result, loan.original.storage());
    }
    return on_device(result);
  }

  const c10::OperatorHandle& op_;
  const std::string& name_;
  std::vector<Loan> loans_;
};

class Recorder final : public ops::GraphRecorder {
 public:
  static inline Recorder* active = nullptr;

  void run_aside(const std::function<void()>& work) override {
    fresh_.clear();
    work();
  }

  void begin() override {
    active = this;
    waits_before_ = total(activity.waits);
  }

  std::function<void()> end() override {
    active = nullptr;
    TORCH_CHECK(total(activity.waits) == waits_before_, "a recording waited for the device");
    return [steps = std::exchange(steps_, {})] {
      for (const auto& step : steps) step();
    };
  }

  void add(const std::function<void()>& step) { steps_.push_back(step); }

  // Operators do run, so that their results have shapes, unless they would change an earlier tensor.
  void record(const c10::OperatorHandle& op, torch::jit::Stack& stack) {
    const c10::FunctionSchema& schema = op.schema();
    const torch::jit::Stack arguments = torch::jit::last(stack, schema.arguments().size()).vec();
    if (schema.is_mutable({c10::SchemaArgType::input, 0}) &&
        (arguments[0].isList() || !fresh_.contains(storage_of(arguments[0])))) {
      torch::jit::drop(stack, arguments.size() - schema.returns().size());
    } else {
      Call(op).run(stack);
    }
    const torch::jit::Stack results = torch::jit::last(stack, schema.returns().size()).vec();
    const bool allocates = !results.empty() && schema.returns()[0].alias_info() == nullptr;
    for (const c10::IValue& result : results) {
      if (allocates) fresh_.insert(storage_of(result));
    }
    add([op, arguments, results, allocates] {
      if (op.schema().name().starts_with("aten::empty")) return;
      torch::jit::Stack again = arguments;
      Call(op).run(again);
      for (size_t i = 0; allocates && i < results.size(); ++i) {
        if (storage_of(results[i]) != nullptr)
          on_host(results[i].toTensor()).copy_(on_host(again[i].toTensor()));
      }
    });
  }

 private:
  static const c10::StorageImpl* storage_of(const c10::IValue& value) {
    return value.isTensor() && value.toTensor().defined() ? value.toTensor().storage().unsafeGetStorageImpl()
                                                          : nullptr;
  }

  std::vector<std::function<void()>> steps_;
  std::set<const c10::StorageImpl*> fresh_;
  int64_t waits_before_ = 0;
};

void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  if (Recorder::active != nullptr) return Recorder::active->record(op, *stack);
  Call(op).run(*stack);
}

// All other operators are compositions of these.
bool needs_kernel(const c10::OperatorHandle& op) {
  const std::string& name = op.operator_name().name;
  if (!name.starts_with("aten::") || op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd))
    return false;
  // These choose by the device inside one kernel, which knows nothing of this one.
  const std::set<std::string> device_aware = {"aten::copy_", "aten::convolution",
                                              "aten::convolution_backward"};
  return op.hasKernelForDispatchKey(c10::DispatchKey::CPU) || device_aware.contains(name) ||
         name.starts_with("aten::_foreach_");
}

torch::Library register_kernels() {
  register_device();
  torch::Library library(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(name);
    if (op && needs_kernel(*op)) {
      library.impl(c10::toString(name).c_str(), torch::CppFunction::makeFromBoxedFunction<&run_on_host>());
    }
  }
  return library;
}

}  // namespace

c10::Device stand_in() {
  static const torch::Library kernels = register_kernels();
  return {kStandIn, 0};
}

int64_t total(const Activity::Counts& counts) {
  int64_t sum = 0;
  for (const auto& [name, calls] : counts) sum += calls;
  return sum;
}

Activity take_activity() {
  const std::scoped_lock lock(activity_mutex);
  activity.peak_bytes = take_peak_bytes();
  return std::exchange(activity, {});
}

void run_kernel(const std::string& name, int64_t bytes, const std::function<void()>& kernel) {
  count(&Activity::operations, name);
  count(&Activity::bytes, name, bytes);
  if (counting_only) return;
  kernel();
  if (Recorder::active != nullptr) Recorder::active->add(kernel);
}

CountingOnly::CountingOnly() { counting_only = true; }
CountingOnly::~CountingOnly() { counting_only = false; }

std::unique_ptr<ops::GraphRecorder> make_stand_in_recorder() { return std::make_unique<Recorder>(); }

}  // namespace topgan::bench
