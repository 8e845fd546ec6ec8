// The safetensors format: a JSON header, then the tensors' bytes in row-major order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace topgan::io {

enum class ElementType : uint8_t { kUint8, kInt32, kInt64, kFloat16, kBfloat16, kFloat32, kFloat64 };

size_t size_of(ElementType type);
std::string_view name_of(ElementType type);  // As in a header, such as "F32".

struct ArrayView {
  ElementType type;
  std::vector<int64_t> shape;
  std::span<const std::byte> bytes;
};

struct ArrayFile {
  std::map<std::string, ArrayView> arrays;
  std::map<std::string, std::string> metadata;
  std::shared_ptr<const void> storage;  // Keeps the arrays' bytes alive.
};

// The arrays are read-only views of the mapped file, so reading only the metadata is cheap.
// Throws Error if the file is missing, cut off or malformed.
ArrayFile read_safetensors(const std::filesystem::path& path);

// The same for a file in memory, which must outlive the result. Messages call it `name`.
ArrayFile parse_safetensors(std::string_view contents, std::string_view name);

// Writes beside `path`, flushes, then renames, so that `path` is never seen half-written. Throws WriteError.
void write_safetensors(const std::filesystem::path& path, const ArrayFile& contents);

}  // namespace topgan::io
