#pragma once

#include <ATen/ATen.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <map>
#include <string>

#include "ops/implementation.h"

namespace topgan::testing {

// Whether max |got − expected| / max |expected| is within the limit. Beside all zeros, the error is absolute.
// An undefined `got` counts as zeros, which is what autograd means by it.
::testing::AssertionResult is_close(const at::Tensor& got, const at::Tensor& expected, double limit);

// NAME.safetensors and NAME.json of the reference data.
class ReferenceFile {
 public:
  explicit ReferenceFile(const std::string& name);

  const nlohmann::json& settings() const { return settings_; }
  const at::Tensor& operator[](const std::string& name) const;
  at::Tensor find(const std::string& name) const;  // Undefined if absent.
  // The tensors whose names start with the prefix, without it.
  std::map<std::string, at::Tensor> under(const std::string& prefix) const;

 private:
  nlohmann::json settings_;
  std::map<std::string, at::Tensor> tensors_;
};

class ImplementationScope {
 public:
  explicit ImplementationScope(ops::Implementation chosen) { ops::set_implementation(chosen); }
  ~ImplementationScope() { ops::set_implementation(before_); }
  ImplementationScope(const ImplementationScope&) = delete;
  ImplementationScope& operator=(const ImplementationScope&) = delete;

 private:
  ops::Implementation before_ = ops::implementation();
};

// Runs the body on the fast path, then on the reference path.
void on_both_paths(const std::function<void()>& body);

// Where conformance is checked: the CPU, or the device that $TOPGAN_TEST_DEVICE names.
at::Device test_device();

}  // namespace topgan::testing
