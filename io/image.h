// Pictures as 8-bit pixels, and the file formats that hold them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace topgan::io {

inline constexpr int64_t kMaxImagePixels = 250'000'000;

struct ImageShape {
  int64_t width = 0;
  int64_t height = 0;
  int64_t channels = 0;  // 1 for grey, 3 for RGB.

  int64_t bytes() const { return width * height * channels; }
  bool operator==(const ImageShape&) const = default;
};

struct Image : ImageShape {
  std::vector<uint8_t> pixels;  // [height, width, channels]

  Image() = default;
  explicit Image(const ImageShape& shape) : ImageShape(shape), pixels(static_cast<size_t>(shape.bytes())) {}

  const ImageShape& shape() const { return *this; }
  uint8_t* at(int64_t x, int64_t y) { return pixels.data() + (((y * width) + x) * channels); }
  const uint8_t* at(int64_t x, int64_t y) const { return pixels.data() + (((y * width) + x) * channels); }
  bool operator==(const Image&) const = default;
};

// Decodes PNG, JPEG, WebP, GIF, BMP or TIFF, told apart by their contents. The picture comes upright,
// over white where it was transparent, and as the first frame of an animation. Colour profiles are ignored.
// A caller that will shrink it may give `enough_side`: a JPEG then comes at a fraction of its size and cost,
// with neither side below that.
// Throws UserError with the reason alone, for the caller to put after the file's name.
Image decode_image(std::string_view contents, int64_t enough_side = 0);

// What decode_image would give at full size, from the headers alone.
ImageShape probe_image(std::string_view contents);

// Whether a file that begins with these bytes holds a picture, in a format that can be decoded or not.
inline constexpr size_t kSignatureBytes = 32;
bool has_image_signature(std::string_view head);

// A stored PNG is several times larger than a deflated one, and several times quicker to write and read.
enum class PngCompression : uint8_t { kStored, kDeflated };
std::string encode_png(const Image& image, PngCompression compression = PngCompression::kDeflated);

// These name the file in their errors. Writing is atomic, and throws WriteError.
Image read_image(const std::filesystem::path& path);
void write_png(const std::filesystem::path& path, const Image& image);

}  // namespace topgan::io
