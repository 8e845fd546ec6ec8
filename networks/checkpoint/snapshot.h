// The project's own model files, as docs/snapshots.md describes them.
#pragma once

#include <filesystem>
#include <span>

#include "base/errors.h"
#include "networks/checkpoint/model.h"

namespace topgan::networks {

// In the header. A Model has them in a field of its own.
inline constexpr auto kClassNamesKey = "class_names";

// Turns a snapshot of one format version into one of the next, for a change that a default can't express: a
// new name, unit or layout. The metadata includes the architecture. Where only the header is read, there are
// no tensors.
using Migration = void (*)(Metadata& metadata, NamedTensors& tensors);

// Migration number n, counted from 1, leads from version n to n + 1.
std::span<const Migration> snapshot_migrations();

// A snapshot that may well be sound, but that a later release wrote.
class NewerSnapshot : public UserError {
 public:
  using UserError::UserError;
};

// The tensors may lie on any device, in any layout. Atomic; throws io::WriteError.
void write_snapshot(const std::filesystem::path& path, const Model& model);

// Migrates an earlier version. Throws io::ReadError, or UserError if the file is damaged or of another kind.
Model read_snapshot(const std::filesystem::path& path,
                    std::span<const Migration> migrations = snapshot_migrations());

// Reads and migrates the header alone, and so can't tell whether the file is whole. That of an unknown
// version comes as it is, so that a later release's run is still recognised, for read_snapshot to refuse.
Metadata read_snapshot_metadata(const std::filesystem::path& path,
                                std::span<const Migration> migrations = snapshot_migrations());

}  // namespace topgan::networks
