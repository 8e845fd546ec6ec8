// State names its parts once, in a StateDict. Saving, loading and comparing replicas all go through that.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <string>
#include <variant>

#include "networks/parameters.h"

namespace topgan::training {

// It refers to the live state: write through it to load one.
struct StateDict {
  // A tensor here is small, and float64.
  using Field = std::variant<int64_t*, double*, at::Tensor>;

  networks::NamedTensors tensors;       // Stored as tensors.
  std::map<std::string, Field> fields;  // Stored as JSON, where "a.b" is the member b of the object a.

  // These two keep every bit. A field that the JSON lacks, or the end of a list that is shorter there, keeps
  // the value that it has. So state can grow, and older snapshots still load.
  nlohmann::json save_fields() const;
  void load_fields(const nlohmann::json& object) const;

  // Copies of the fields on the host, with `prefix` before their names.
  networks::NamedTensors fields_as_tensors(const std::string& prefix) const;
};

}  // namespace topgan::training
