// The project's own model files, as docs/snapshots.md describes them.
#pragma once

#include <filesystem>
#include <string_view>

#include "base/user_error.h"
#include "networks/weights/model.h"

namespace topgan::networks {

inline constexpr int kSnapshotVersion = 1;

// A snapshot that may well be sound, but that a later release wrote.
class NewerSnapshot : public UserError {
 public:
  using UserError::UserError;
};

// The tensors may lie on any device, in any layout. Atomic; throws io::WriteError.
void write_snapshot(const std::filesystem::path& path, const Model& model);

// Throws UserError if the file is missing, damaged or of another kind.
Model read_snapshot(const std::filesystem::path& path);

// Reads the header alone, and so can't tell whether the tensors are whole.
Metadata read_snapshot_metadata(const std::filesystem::path& path);

// A tensor as a snapshot holds it: on the host, in row-major order.
inline at::Tensor stored_form(const at::Tensor& tensor) { return tensor.detach().contiguous().cpu(); }

// The bytes of a tensor in that form.
inline std::string_view bytes_of(const at::Tensor& stored) {
  return {static_cast<const char*>(stored.const_data_ptr()), stored.nbytes()};
}

// A copy of such bytes as a tensor.
at::Tensor tensor_from_bytes(std::string_view bytes, at::IntArrayRef shape, at::ScalarType type);

}  // namespace topgan::networks
