#include "training/state_dict.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace topgan::training {
namespace {

using nlohmann::json;

json::json_pointer pointer_to(const std::string& name) {
  const size_t dot = name.find('.');
  const json::json_pointer outer = json::json_pointer() / name.substr(0, dot);
  return dot == std::string::npos ? outer : outer / name.substr(dot + 1);
}

// JSON has no NaN or ∞, so those are written as text.
json written(const at::Tensor& tensor) {
  if (tensor.dim() == 0) {
    const auto value = tensor.item<double>();
    return std::isfinite(value) ? json(value) : json(std::to_string(value));
  }
  json list = json::array();
  for (const at::Tensor& item : tensor.cpu().unbind()) list.push_back(written(item));
  return list;
}
json written(const auto* number) { return *number; }

void read(const json& source, const at::Tensor& tensor) {
  if (tensor.dim() == 0) {
    tensor.fill_(source.is_string() ? std::stod(source.get<std::string>()) : source.get<double>());
    return;
  }
  const auto& items = source.get_ref<const json::array_t&>();
  for (int64_t i = 0; i < std::min(tensor.size(0), std::ssize(items)); ++i) read(items[i], tensor[i]);
}
void read(const json& source, auto* number) { source.get_to(*number); }

at::Tensor on_host(const at::Tensor& tensor) { return tensor.cpu().clone(); }
at::Tensor on_host(const auto* number) { return at::tensor(*number); }

}  // namespace

json StateDict::save_fields() const {
  json object = json::object();
  for (const auto& [name, field] : fields)
    object[pointer_to(name)] = std::visit([](const auto& value) { return written(value); }, field);
  return object;
}

void StateDict::load_fields(const json& object) const {
  if (!object.is_object()) throw std::invalid_argument("its fields are no JSON object");
  for (const auto& [name, field] : fields) {
    const json::json_pointer pointer = pointer_to(name);
    if (object.contains(pointer))
      std::visit([&](const auto& value) { read(object.at(pointer), value); }, field);
  }
}

networks::NamedTensors StateDict::fields_as_tensors(const std::string& prefix) const {
  networks::NamedTensors copies;
  for (const auto& [name, field] : fields)
    copies[prefix + name] = std::visit([](const auto& value) { return on_host(value); }, field);
  return copies;
}

}  // namespace topgan::training
