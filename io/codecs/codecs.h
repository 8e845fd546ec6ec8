// One thin adapter for each decoding library. Only io/codecs/image.cpp calls them.
//
// libpng and libjpeg report faults through callbacks that must not return. Ours throw: the libraries keep
// their memory in the object that we destroy, and Linux's ABIs can unwind through C.
#pragma once

#include <memory>
#include <string_view>

#include "io/codecs/profile.h"
#include "io/image.h"

namespace topgan::io::codecs {

struct Request {
  bool pixels = true;  // Or only what the headers say.
  bool profile = false;
  int64_t enough_side = 0;
  uint64_t page = 0;
};

// A picture as it is stored. It has 1 or 3 channels, or 2 or 4 with straight alpha last.
struct Stored {
  Image image;
  int orientation = 1;                    // As in EXIF.
  bool has_alpha = false;                 // Some decoders give alpha even for a file that has none.
  std::shared_ptr<const ToSrgb> to_srgb;  // Null unless it was requested and changes the colours.
  bool is_converted = false;              // CMYK never leaves its decoder, which applies `to_srgb` itself.

  // A deep picture has its colours here, and only its alpha in `image`, until a window is applied.
  DeepSamples deep;
  bool is_inverted = false;  // Its lowest value is white.

  // Sets the shape and `has_alpha`, refuses a shape past the limit, and makes room for the pixels if they are
  // wanted.
  void prepare(const ImageShape& shape, const Request& request);
};

Stored decode_png(std::string_view contents, const Request& request);
Stored decode_jpeg(std::string_view contents, const Request& request);
Stored decode_webp(std::string_view contents, const Request& request);
Stored decode_tiff(std::string_view contents, const Request& request);
Stored decode_heif(std::string_view contents, const Request& request);      // HEIC and AVIF.
Stored decode_with_stb(std::string_view contents, const Request& request);  // GIF and BMP.

std::vector<uint64_t> tiff_pages(std::string_view contents);

// The orientation in an EXIF block, with or without its "Exif" prefix; 1 if there is none.
int exif_orientation(std::string_view block);

// Makes the alpha straight, in a picture whose colours are multiplied by it.
void unpremultiply(Image& image);

[[noreturn]] void fail_as_damaged(std::string_view detail);

}  // namespace topgan::io::codecs
