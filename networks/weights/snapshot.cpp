#include "networks/weights/snapshot.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

#include "io/files.h"
#include "io/hash.h"
#include "io/json.h"
#include "io/safetensors.h"
#include "networks/weights/arrays.h"

namespace topgan::networks {
namespace {

constexpr auto kVersionKey = "format_version";
constexpr auto kArchitectureKey = "architecture";
constexpr auto kChecksumKey = "checksum";

std::string checksum(const io::ArrayFile& file) {
  io::Hasher hasher;
  for (const auto& [key, value] : file.metadata) {
    if (key != kChecksumKey) hasher.add(key).add(value);
  }
  for (const auto& [name, array] : file.arrays) {
    hasher.add(name).add(io::name_of(array.type)).add(join(array.shape, ","));
    hasher.add(array.bytes);
  }
  return hasher.digest().hex();
}

UserError damaged(const std::filesystem::path& path, std::string_view sign) {
  return UserError(path.string(), " is damaged: ", sign, ". Copy it again, or use an earlier snapshot.");
}

void check_version(const std::filesystem::path& path, const Metadata& metadata) {
  if (!metadata.contains(kVersionKey) || !metadata.contains(kArchitectureKey)) {
    throw UserError(path.string(), " is a safetensors file, but not a topgan snapshot. Give one of the ",
                    "network-snapshot-*.safetensors files of a run folder.");
  }
  const std::string& version = metadata.at(kVersionKey);
  if (version == std::to_string(kSnapshotVersion)) return;
  throw NewerSnapshot(path.string(), " has format version ", version, ", and this build reads version ",
                      kSnapshotVersion, ". Update topgan.");
}

}  // namespace

at::Tensor tensor_from_bytes(std::string_view bytes, at::IntArrayRef shape, at::ScalarType type) {
  at::Tensor tensor = at::empty(shape, type);
  TORCH_CHECK(bytes.size() == tensor.nbytes(), bytes.size(), " bytes don't fill the shape ", shape);
  std::ranges::copy(bytes, static_cast<char*>(tensor.mutable_data_ptr()));
  return tensor;
}

void write_snapshot(const std::filesystem::path& path, const Model& model) {
  io::ArrayFile file{.metadata = model.metadata};
  std::vector<at::Tensor> owners;
  for (const auto& [name, tensor] : model.tensors) {
    file.arrays[name] = array_of(owners.emplace_back(stored_form(tensor)));
  }
  file.metadata[kVersionKey] = std::to_string(kSnapshotVersion);
  file.metadata[kArchitectureKey] = nlohmann::json(model.architecture).dump();
  file.metadata[kChecksumKey] = checksum(file);
  io::write_safetensors(path, file);
}

Model read_snapshot(const std::filesystem::path& path) {
  const io::ArrayFile file = io::read_safetensors(path);
  // Before the version, which may be the very thing that is damaged.
  if (file.metadata.contains(kChecksumKey) && file.metadata.at(kChecksumKey) != checksum(file)) {
    throw damaged(path, "its contents don't match its checksum");
  }
  check_version(path, file.metadata);

  Model model{.source = path.string(), .metadata = file.metadata};
  try {
    io::parse_json(file.metadata.at(kArchitectureKey), model.source).get_to(model.architecture);
  } catch (const std::exception& error) {
    throw damaged(path, concat("its architecture can't be read (", error.what(), ")"));
  }
  for (const char* key : {kVersionKey, kArchitectureKey, kChecksumKey}) model.metadata.erase(key);
  for (const auto& [name, array] : file.arrays) model.tensors[name] = tensor_of(array);
  return model;
}

Metadata read_snapshot_metadata(const std::filesystem::path& path) {
  return io::read_safetensors(path).metadata;
}

}  // namespace topgan::networks
