#include "bench/stand_in/operator_costs.h"

#include <ATen/ATen.h>
#include <ATen/native/ConvUtils.h>

#include "ops/backend/scalar_math.h"

namespace topgan::bench {
namespace {

// CUDA's multi-tensor kernels take this many pairs of tensors at a time.
constexpr int64_t kTensorsPerLaunch = 64;

// A broadcast element counts once.
int64_t bytes_of(const c10::IValue& value) {
  int64_t bytes = 0;
  if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) bytes += bytes_of(item);
  } else if (value.isTensor() && value.toTensor().defined()) {
    const at::Tensor& tensor = value.toTensor();
    bytes = tensor.element_size();
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) bytes *= tensor.stride(dim) == 0 ? 1 : tensor.size(dim);
  }
  return bytes;
}

// A call's arguments by the names in its schema.
struct Arguments {
  const c10::FunctionSchema& schema;
  std::span<const c10::IValue> values;

  const c10::IValue& operator[](const char* name) const {
    return values[schema.argumentIndexWithName(name).value()];
  }
  bool wants_gradient(size_t index) const { return (*this)["output_mask"].toBoolList()[index]; }
};

std::string number_type(const at::Tensor& operand, bool allows_tf32) {
  if (operand.scalar_type() == at::kFloat && allows_tf32) return "tf32";
  return c10::getDtypeNames(operand.scalar_type()).first;
}

void count_convolution(const Arguments& arguments, const at::Tensor& output, int64_t passes,
                       OperatorCost& cost) {
  const at::Tensor& input = arguments["input"].toTensor();
  const at::Tensor& positions = arguments["transposed"].toBool() ? input : output;
  cost.flops = 2 * passes * (positions.numel() / positions.size(1)) * arguments["weight"].toTensor().numel();
  cost.number_type = number_type(input, at::globalContext().allowTF32CuDNN());
}

}  // namespace

OperatorCost cost_of(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments,
                     std::span<const c10::IValue> results) {
  const std::string& name = schema.name();
  const bool overwrites = name == "aten::copy_" || name == "aten::fill_" || name == "aten::zero_";
  OperatorCost cost;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool written = schema.is_mutable({c10::SchemaArgType::input, i});
    const bool updated = written && !overwrites && !schema.arguments()[i].is_out();
    cost.bytes += bytes_of(arguments[i]) * (updated ? 2 : 1);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (schema.returns()[i].alias_info() == nullptr) cost.bytes += bytes_of(results[i]);
  }

  const Arguments named{schema, arguments};
  if (name.starts_with("aten::_foreach_")) {
    cost.launches = ops::ceil_div(std::ssize(arguments[0].toListRef()), kTensorsPerLaunch);
  } else if (name == "aten::convolution") {
    count_convolution(named, results[0].toTensor(), 1, cost);
  } else if (name == "aten::convolution_backward") {
    cost.launches = (named.wants_gradient(0) ? 1 : 0) + (named.wants_gradient(1) ? 1 : 0);
    count_convolution(named, named["grad_output"].toTensor(), cost.launches, cost);
    if (!named.wants_gradient(0)) cost.bytes -= bytes_of(named["weight"]);
  } else if (name == "aten::mm" || name == "aten::bmm" || name == "aten::addmm" || name == "aten::baddbmm") {
    const at::Tensor& left = arguments[name == "aten::mm" || name == "aten::bmm" ? 0 : 1].toTensor();
    cost.flops = 2 * results[0].toTensor().numel() * left.size(-1);
    cost.number_type = number_type(left, at::globalContext().allowTF32CuBLAS());
  }
  return cost;
}

void allocate_convolution_results(const c10::FunctionSchema& schema, torch::jit::Stack& stack) {
  const torch::jit::Stack given = torch::jit::pop(stack, schema.arguments().size());
  const Arguments named{schema, given};
  const at::Tensor& input = named["input"].toTensor();
  const at::Tensor& weight = named["weight"].toTensor();
  if (schema.name() == "aten::convolution_backward") {
    torch::jit::push(stack, named.wants_gradient(0) ? at::empty_like(input) : at::Tensor(),
                     named.wants_gradient(1) ? at::empty_like(weight) : at::Tensor(), at::Tensor());
    return;
  }
  const auto pair = [&](const char* name) {
    const std::vector<int64_t> values = named[name].toIntVector();
    return std::vector{values.front(), values.back()};
  };
  const std::vector<int64_t> shape =
      named["transposed"].toBool()
          ? at::native::conv_input_size(input.sizes(), weight.sizes(), pair("padding"),
                                        pair("output_padding"), pair("stride"), pair("dilation"),
                                        named["groups"].toInt())
          : at::native::conv_output_size(input.sizes(), weight.sizes(), pair("padding"), pair("stride"),
                                         pair("dilation"));
  torch::jit::push(stack, at::empty(shape, input.options(), input.suggest_memory_format()));
}

}  // namespace topgan::bench
