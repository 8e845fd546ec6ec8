#include "tests/support/tensors.h"

#include <fstream>

#include "io/safetensors.h"
#include "tests/support/files.h"

namespace topgan::testing {

::testing::AssertionResult is_close(const at::Tensor& got, const at::Tensor& expected, double limit) {
  const at::Tensor wanted = expected.detach().to(at::kCPU, at::kDouble);
  const at::Tensor found = got.defined() ? got.detach().to(at::kCPU, at::kDouble) : at::zeros_like(wanted);
  if (found.sizes() != wanted.sizes()) {
    return ::testing::AssertionFailure() << "the shape is " << found.sizes() << ", not " << wanted.sizes();
  }
  const auto scale = wanted.abs().max().item<double>();
  const double error = (found - wanted).abs().max().item<double>() / (scale > 0 ? scale : 1);
  if (error <= limit) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "the error is " << error << ", above " << limit;
}

ReferenceFile::ReferenceFile(const std::string& name)
    : settings_(nlohmann::json::parse(std::ifstream(shared_path("reference/" + name + ".json")))) {
  const std::map<io::ElementType, at::ScalarType> types = {{io::ElementType::kInt64, at::kLong},
                                                           {io::ElementType::kFloat32, at::kFloat},
                                                           {io::ElementType::kFloat64, at::kDouble}};
  const io::ArrayFile file = io::read_safetensors(shared_path("reference/" + name + ".safetensors"));
  for (const auto& [key, array] : file.arrays) {
    const at::Tensor tensor = at::empty(array.shape, types.at(array.type));
    std::ranges::copy(array.bytes, static_cast<std::byte*>(tensor.data_ptr()));
    tensors_[key] = tensor.to(test_device());
  }
}

const at::Tensor& ReferenceFile::operator[](const std::string& name) const {
  TORCH_CHECK(tensors_.contains(name), "the reference data has no ", name);
  return tensors_.at(name);
}

at::Tensor ReferenceFile::find(const std::string& name) const {
  return tensors_.contains(name) ? tensors_.at(name) : at::Tensor();
}

std::map<std::string, at::Tensor> ReferenceFile::under(const std::string& prefix) const {
  std::map<std::string, at::Tensor> found;
  for (const auto& [name, tensor] : tensors_) {
    if (name.starts_with(prefix)) found[name.substr(prefix.size())] = tensor;
  }
  TORCH_CHECK(!found.empty(), "the reference data has nothing under ", prefix);
  return found;
}

void on_both_paths(const std::function<void()>& body) {
  for (const ops::Implementation path : {ops::Implementation::kFast, ops::Implementation::kReference}) {
    SCOPED_TRACE(path == ops::Implementation::kFast ? "fast path" : "reference path");
    const ImplementationScope scope(path);
    body();
  }
}

at::Device test_device() {
  const char* name = std::getenv("TOPGAN_TEST_DEVICE");
  if (name == nullptr) return at::kCPU;
  at::globalContext().setAllowTF32CuDNN(false);
  return at::Device(name);
}

}  // namespace topgan::testing
