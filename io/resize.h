// Bringing pictures of any shape to one size.
#pragma once

#include "io/image.h"

namespace topgan::io {

enum class ResizeFilter : uint8_t { kLanczos, kBox };

// What to do when a picture's proportions are not those of the frame.
enum class Framing : uint8_t { kCrop, kStretch, kPad };

// A square picture with a centred frame, outside of which it is black.
struct Fit {
  int64_t side = 0;
  int64_t channels = 3;
  int64_t frame_height = side;  // The frame is always as wide as the picture.
  Framing framing = Framing::kCrop;
  ResizeFilter filter = ResizeFilter::kLanczos;

  ImageShape shape() const { return {side, side, channels}; }

  // Whether a picture of this shape has too few pixels for the frame, and whether it has other proportions.
  bool enlarges(const ImageShape& source) const;
  bool reframes(const ImageShape& source) const {
    return source.width * frame_height != source.height * side;
  }
};

// When shrinking, the filter widens with the ratio, so that fine detail is averaged and not aliased.
Image fit_image(Image image, const Fit& fit);

// The same for a file's contents. A large JPEG is decoded only as finely as the result needs.
Image decode_and_fit(std::string_view contents, const Fit& fit);

}  // namespace topgan::io
