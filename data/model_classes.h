#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace topgan::data {

// The classes of the model that a set is opened for, whose numbers the set then keeps.
struct ModelClasses {
  int64_t count = 0;
  std::vector<std::string> names;  // `count` of them, or none.

  bool operator==(const ModelClasses&) const = default;
};

}  // namespace topgan::data
