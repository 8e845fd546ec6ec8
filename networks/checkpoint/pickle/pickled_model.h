// The .pkl files of the Python trainers: StyleGAN2-ADA for PyTorch, the StyleGAN3 repository's StyleGAN2
// networks, and the TensorFlow releases. Free of LibTorch, so that it can be fuzzed quickly.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "networks/architecture.h"

namespace topgan::networks {

inline constexpr uint64_t kMaxPickleBytes = uint64_t{16} << 30;

struct FloatArray {
  std::vector<int64_t> shape;
  std::vector<float> values;  // In row-major order.

  bool operator==(const FloatArray&) const = default;
};

struct PickledModel {
  std::string origin;  // Which trainer wrote it.
  Architecture architecture;
  // G_ema.*, and G.*, D.* and augment_pipe.* if the file has them.
  std::map<std::string, FloatArray> tensors;
  std::string data_path;  // Of what it was trained on, or empty.
  bool is_data_mirrored = false;
  std::vector<std::string> warnings;  // Of foreign objects, and of what was left out.
};

// Every network in the result has exactly the tensors that its architecture calls for. Only the averaged
// generator must be readable; any other network that is not is left out, with a warning.
// Throws UserError, which calls the file `name`.
PickledModel parse_pickled_model(std::string_view contents, std::string_view name);

}  // namespace topgan::networks
