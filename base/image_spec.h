// The sizes of pictures, and which of them a network can have.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace topgan {

inline constexpr int64_t kMaxTrainedSide = 8192;
inline constexpr int64_t kMinBaseSide = 3;
inline constexpr int64_t kMaxBaseCells = 256;

struct ImageSize {
  int64_t width = 0;
  int64_t height = width;

  int64_t pixels() const { return width * height; }
  int64_t longer_side() const { return std::max(width, height); }
  bool is_square() const { return width == height; }
  std::string text() const;  // Such as "64x48".

  bool operator==(const ImageSize&) const = default;
};

// From "1024x768", or "256" for a square. Nothing unless both sides are from 1 to kMaxTrainedSide.
std::optional<ImageSize> parse_image_size(std::string_view text);

// What a data set and the networks that learn it must agree on.
//
// The smallest block is b4 whatever its size, the next b8, and so on. So a block's "resolution" is its side
// only where the smallest is 4×4.
struct ImageSpec {
  int64_t resolution = 0;  // Of the last block: a power of two, at least 4.
  int64_t channels = 3;    // 1 for grey, 3 for RGB, 4 for RGBA.
  int64_t label_dim = 0;   // 0 for an unconditional model.
  ImageSize base{4};       // Of the smallest block.

  ImageSize size_at(int64_t block) const { return {base.width * block / 4, base.height * block / 4}; }
  ImageSize size() const { return size_at(resolution); }

  bool operator==(const ImageSpec&) const = default;
};

// Halves both sides while both are even and the shorter stays at kMinBaseSide or more, which leaves the base.
ImageSpec image_spec_of(ImageSize size, int64_t channels = 3, int64_t label_dim = 0);

// Whether that base is within the limits.
bool is_trainable(ImageSize size);

// Throws UserError, with the nearest sizes that are.
void check_trainable(ImageSize size);

// All that are, up to kMaxTrainedSide.
std::vector<ImageSize> trainable_sizes();

// "grey", "RGB" or "RGBA".
const char* channels_name(int64_t channels);

}  // namespace topgan
