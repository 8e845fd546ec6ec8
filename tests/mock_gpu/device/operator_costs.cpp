#include "tests/mock_gpu/device/operator_costs.h"

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>

#include "tests/mock_gpu/device/blas.h"
#include "tests/mock_gpu/device/report.h"

namespace topgan::mock {
namespace {

// A broadcast element counts once.
int64_t bytes_in(const c10::IValue& value) {
  int64_t bytes = 0;
  if (value.isList()) {
    for (const c10::IValue& item : value.toListRef()) bytes += bytes_in(item);
  } else if (value.isTensor() && value.toTensor().defined()) {
    const at::Tensor& tensor = value.toTensor();
    bytes = tensor.element_size();
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) bytes *= tensor.stride(dim) == 0 ? 1 : tensor.size(dim);
  }
  return bytes;
}

void count_flops(const at::Tensor& operand, bool allows_tf32, int64_t products) {
  const bool is_tf32 = operand.scalar_type() == at::kFloat && allows_tf32;
  count(&Activity::flops, is_tf32 ? "tf32" : c10::getDtypeNames(operand.scalar_type()).first, 2 * products);
}

}  // namespace

void count_cost(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> arguments,
                c10::ArrayRef<c10::IValue> results) {
  const std::string& name = schema.name();
  const bool overwrites = name == "aten::copy_" || name == "aten::fill_" || name == "aten::zero_" ||
                          name == "aten::_foreach_copy_" || name == "aten::_foreach_zero_";
  int64_t bytes = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool written = schema.is_mutable({c10::SchemaArgType::input, i});
    const bool updated = written && !overwrites && !schema.arguments()[i].is_out();
    bytes += bytes_in(arguments[i]) * (updated ? 2 : 1);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (schema.returns()[i].alias_info() == nullptr) bytes += bytes_in(results[i]);
  }

  const auto named = [&](const char* argument) -> const c10::IValue& {
    return arguments[schema.argumentIndexWithName(argument).value()];
  };
  const auto count_convolution = [&](const at::Tensor& output, int64_t passes) {
    const at::Tensor& input = named("input").toTensor();
    const at::Tensor& positions = named("transposed").toBool() ? input : output;
    count_flops(input, at::globalContext().allowTF32CuDNN(at::Float32Op::CONV),
                passes * (positions.numel() / positions.size(1)) * named("weight").toTensor().numel());
  };
  if (name == "aten::convolution" || name == "aten::_convolution") {
    count_convolution(results[0].toTensor(), 1);
  } else if (name == "aten::convolution_backward") {
    const c10::List<bool> wanted = named("output_mask").toBoolList();
    count_convolution(named("grad_output").toTensor(), (wanted.get(0) ? 1 : 0) + (wanted.get(1) ? 1 : 0));
    if (!wanted.get(0)) bytes -= bytes_in(named("weight"));
  } else if (name == "aten::mm" || name == "aten::bmm" || name == "aten::addmm" || name == "aten::baddbmm") {
    const at::Tensor& left = arguments[name == "aten::mm" || name == "aten::bmm" ? 0 : 1].toTensor();
    count_flops(left, last_product_allowed_tf32, results[0].toTensor().numel() * left.size(-1));
  }
  count(&Activity::bytes, name, bytes);
}

}  // namespace topgan::mock
