// The plain copy of a compressed tar, which can be read in any order.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "io/hash.h"
#include "io/tar/stream.h"

namespace topgan::io::tar {

struct CacheEntry {
  std::filesystem::path folder;   // Empty for no cache.
  Digest archive;                 // Tells archives apart. A new copy replaces those of its earlier versions.
  std::optional<Digest> version;  // Without it, no copy is used again.
};

// The copy stays readable even if it is deleted. `index` is called on it, and throws UserError if it is not
// sound: a cached copy is then made again, and a new one is not kept.
// Throws WriteError if there is room nowhere, and other errors with the reason alone.
Descriptor unpack(const Descriptor& compressed, ExpansionLimit limit, const CacheEntry& cache,
                  const std::function<void(const Descriptor&)>& index);

}  // namespace topgan::io::tar
