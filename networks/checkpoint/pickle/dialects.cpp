#include "networks/checkpoint/pickle/dialects.h"

#include <cmath>

#include "base/errors.h"

namespace topgan::networks::pickled {

using io::pickle::printable;

std::optional<double> Settings::real(std::string_view key) const {
  const Value* value = find(key);
  if (value == nullptr) return {};
  const double number = io::pickle::number_of(*value);
  if (!std::isfinite(number) || number < 0) throw UserError("its setting {} is {}", key, number);
  return number;
}

std::optional<int64_t> Settings::count(std::string_view key) const {
  constexpr double kLargest = 1 << 26;  // Small enough that no product of two overflows.
  const std::optional<double> number = real(key);
  if (!number) return {};
  if (*number > kLargest || *number != std::floor(*number))
    throw UserError("its setting {} is {}", key, *number);
  return static_cast<int64_t>(*number);
}

Topology Settings::topology(Topology fallback) const {
  const Value* value = find("architecture");
  if (value == nullptr) return fallback;
  const std::string_view name = value->as_string();
  if (name == "orig") return Topology::kOrig;
  if (name == "skip") return Topology::kSkip;
  if (name == "resnet") return Topology::kResnet;
  throw UserError("it has the unknown architecture '{}'", printable(name));
}

void Settings::expect_activation(std::string_view key, std::string_view supported) const {
  const Value* value = find(key);
  if (value == nullptr || value->as_string() == supported) return;
  throw UserError("it has the activation '{}' where StyleGAN2 has {}", printable(value->string), supported);
}

}  // namespace topgan::networks::pickled
