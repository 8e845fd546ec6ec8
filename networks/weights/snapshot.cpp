#include "networks/weights/snapshot.h"

#include <ATen/ATen.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstring>

#include "io/files.h"
#include "io/hash.h"
#include "io/json.h"
#include "io/safetensors.h"

namespace topgan::networks {
namespace {

constexpr auto kVersionKey = "format_version";
constexpr auto kArchitectureKey = "architecture";
constexpr auto kChecksumKey = "checksum";

struct TypeName {
  io::ElementType stored;
  at::ScalarType live;
  std::string_view name;
};

constexpr auto kTypes = std::to_array<TypeName>({{io::ElementType::kUint8, at::kByte, "U8"},
                                                 {io::ElementType::kInt32, at::kInt, "I32"},
                                                 {io::ElementType::kInt64, at::kLong, "I64"},
                                                 {io::ElementType::kFloat16, at::kHalf, "F16"},
                                                 {io::ElementType::kBfloat16, at::kBFloat16, "BF16"},
                                                 {io::ElementType::kFloat32, at::kFloat, "F32"},
                                                 {io::ElementType::kFloat64, at::kDouble, "F64"}});

template <class Type>
const TypeName& find_type(Type type, Type TypeName::* member) {
  const auto found = std::ranges::find(kTypes, type, member);
  TORCH_CHECK(found != kTypes.end(), "snapshots can't hold a tensor of this type");
  return *found;
}

std::string checksum(const io::ArrayFile& file) {
  io::Hasher hasher;
  for (const auto& [key, value] : file.metadata) {
    if (key != kChecksumKey) hasher.add(key).add(value);
  }
  for (const auto& [name, array] : file.arrays) {
    hasher.add(name).add(find_type(array.type, &TypeName::stored).name).add(join(array.shape, ","));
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
    const at::Tensor& stored = owners.emplace_back(stored_form(tensor));
    file.arrays[name] = {.type = find_type(stored.scalar_type(), &TypeName::live).stored,
                         .shape = stored.sizes().vec(),
                         .bytes = io::bytes_of(bytes_of(stored))};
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
  for (const auto& [name, array] : file.arrays) {
    model.tensors[name] = tensor_from_bytes(io::text_of(array.bytes), array.shape,
                                            find_type(array.type, &TypeName::stored).live);
  }
  return model;
}

Metadata read_snapshot_metadata(const std::filesystem::path& path) {
  return io::read_safetensors(path).metadata;
}

}  // namespace topgan::networks
