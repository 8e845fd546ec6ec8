#pragma once

#include "networks/checkpoint/tensor_bytes.h"
#include "networks/parameters.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace topgan::testing {

// Runs a task of reference.py.
inline networks::NamedTensors python_reference(const std::string& task, const networks::NamedTensors& inputs,
                                               const std::vector<std::string>& arguments = {}) {
  const ScratchFolder folder;
  io::ArrayFile file;
  for (const auto& [name, tensor] : inputs) file.arrays[name] = networks::array_of(tensor);
  io::write_safetensors(folder / "in.safetensors", file);

  Command command{{"python3", source_path("tests/metrics/reference.py"), task, folder.path()},
                  {{"HF_HUB_OFFLINE", "1"}}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  const Outcome outcome = run(command);
  if (outcome.status != 0) throw std::runtime_error(outcome.output);

  file = io::read_safetensors(folder / "out.safetensors");
  networks::NamedTensors results;
  for (const auto& [name, array] : file.arrays) results[name] = networks::tensor_of(array);
  return results;
}

}  // namespace topgan::testing
