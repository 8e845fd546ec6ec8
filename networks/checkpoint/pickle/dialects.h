// What the readers of the two kinds of network share. They throw UserError with the reason alone.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "io/pickle/array.h"
#include "networks/architecture.h"

namespace topgan::networks::pickled {

using io::pickle::Array;
using io::pickle::Value;

// A network's tensors, by their names here but without "G." or "D.", still as views of the file.
using Arrays = std::map<std::string, Array>;

template <class Spec>
struct Network {
  ImageSpec image;
  Spec spec;
  Arrays arrays;
};

// How to read the networks of one framework.
struct Dialect {
  bool (*recognises)(const Value& network);
  std::string_view (*origin)(const Value& generator);
  Network<GeneratorSpec> (*read_generator)(const Value& network);
  Network<DiscriminatorSpec> (*read_discriminator)(const Value& network);
};

extern const Dialect kPyTorch;
extern const Dialect kTensorFlow;

// The parameters and buffers of any PyTorch module.
Arrays module_arrays(const Value& module);

// Typed and bounded reads of a dict of settings, which may be absent. None counts as not given.
class Settings {
 public:
  explicit Settings(const Value* dict) : dict_(dict) {}

  const Value* find(std::string_view key) const { return dict_ != nullptr ? dict_->find(key) : nullptr; }
  std::optional<double> real(std::string_view key) const;
  std::optional<int64_t> count(std::string_view key) const;
  Topology topology(Topology fallback) const;

  // Refuses an activation that the networks here don't have.
  void expect_activation(std::string_view key, std::string_view supported) const;

 private:
  const Value* dict_;
};

inline constexpr std::array<float, 4> kResampleTaps{1, 3, 3, 1};
inline constexpr size_t kLongestName = 200;

}  // namespace topgan::networks::pickled
