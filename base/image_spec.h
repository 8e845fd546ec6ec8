#pragma once

#include <cstdint>

namespace topgan {

// What a data set and the networks that learn it must agree on.
struct ImageSpec {
  int64_t resolution = 0;  // A power of two, at least 4.
  int64_t channels = 3;
  int64_t label_dim = 0;  // 0 for an unconditional model.

  bool operator==(const ImageSpec&) const = default;
};

}  // namespace topgan
