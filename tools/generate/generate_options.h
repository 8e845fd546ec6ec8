// What generate's flags ask for.
#pragma once

#include <filesystem>

#include "base/flags.h"
#include "inference/sampler.h"

namespace topgan::tools {

std::vector<Flag> generate_flags();

class GenerateOptions {
 public:
  // Refuses flags that don't go together, and warns of those that have no effect. They must outlive this
  // object.
  explicit GenerateOptions(const Flags& flags);

  inference::Sampling sampling(const inference::Label& label) const;
  inference::Sequence sequence(const inference::Sampler& sampler) const;

  bool is_video() const { return process_ != "image"; }
  std::string video_name() const;

  // Of a still or a frame, relative to --outdir.
  std::filesystem::path picture_name(int64_t index) const;

 private:
  bool is_loop() const;
  void check() const;
  void warn() const;
  inference::Sequence keys(const inference::Sampler& sampler) const;

  const Flags& flags_;
  std::string process_;
  std::string interpolation_;
  std::vector<uint32_t> seeds_;
  bool is_projected_;
  inference::Sampling sampling_;
};

}  // namespace topgan::tools
