#include <tiffio.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>

#include "base/errors.h"
#include "io/codecs/codecs.h"

namespace topgan::io::codecs {
namespace {

struct Cursor {
  std::string_view contents;
  uint64_t position = 0;
};

tmsize_t read_bytes(thandle_t handle, void* destination, tmsize_t count) {
  auto& [contents, position] = *static_cast<Cursor*>(handle);
  if (position >= contents.size()) return 0;
  const size_t copied = contents.copy(static_cast<char*>(destination), static_cast<size_t>(count), position);
  position += copied;
  return static_cast<tmsize_t>(copied);
}

toff_t size_of(thandle_t handle) { return static_cast<Cursor*>(handle)->contents.size(); }

toff_t seek(thandle_t handle, toff_t offset, int whence) {
  uint64_t& position = static_cast<Cursor*>(handle)->position;
  if (whence == SEEK_CUR) offset += position;
  if (whence == SEEK_END) offset += size_of(handle);
  return position = offset;
}

// Left alone, libtiff prints a warning for every private tag.
void silence_library() {
  static std::once_flag once;
  std::call_once(once, [] {
    TIFFSetWarningHandler(nullptr);
    TIFFSetErrorHandler(nullptr);
  });
}

template <class Value>
Value field(TIFF* tiff, uint32_t tag, Value absent) {
  TIFFGetField(tiff, tag, &absent);
  return absent;
}

}  // namespace

Stored decode_tiff(std::string_view contents, const Request& request) {
  silence_library();
  Cursor cursor{contents};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> file(
      TIFFClientOpen(
          "picture", "rm", &cursor, read_bytes, read_bytes, seek, [](thandle_t) { return 0; }, size_of,
          nullptr, nullptr),
      TIFFClose);
  TIFF* const tiff = file.get();
  if (tiff == nullptr) fail_as_damaged("the TIFF file is cut off or malformed");
  std::array<char, 1024> reason{};
  if (TIFFRGBAImageOK(tiff, reason.data()) == 0) {
    throw UserError("this kind of TIFF cannot be read ({}); save it as PNG", reason.data());
  }

  if ((field<uint32_t>(tiff, TIFFTAG_SUBFILETYPE, 0) & FILETYPE_REDUCEDIMAGE) != 0) {
    throw UserError("it begins with a thumbnail, as camera raw files do; save it as JPEG or PNG");
  }

  const auto width = field<uint32_t>(tiff, TIFFTAG_IMAGEWIDTH, 0);
  const auto height = field<uint32_t>(tiff, TIFFTAG_IMAGELENGTH, 0);
  const bool grey = field<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB) <= PHOTOMETRIC_MINISBLACK;
  Stored stored{.orientation = field<uint16_t>(tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT)};
  stored.prepare({width, height, grey ? 1 : 3}, request);
  if (!request.pixels) return stored;

  // libtiff can flip but not turn, so it is asked for the rows as they are stored.
  std::vector<uint32_t> raster(size_t{width} * height);
  if (TIFFReadRGBAImageOriented(tiff, width, height, raster.data(), stored.orientation,
                                /*stop on error*/ 1) == 0) {
    fail_as_damaged("its TIFF data is cut off or cannot be decoded");
  }

  // libtiff multiplies colours by their alpha, but passes grey values on as they are.
  uint16_t extra_count = 0;
  const uint16_t* extras = nullptr;
  TIFFGetField(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
  const bool straight = grey && extra_count > 0 && extras[0] == EXTRASAMPLE_UNASSALPHA;
  const bool opaque = extra_count > 0 && extras[0] == EXTRASAMPLE_UNSPECIFIED;  // Padding, or a saved mask.
  uint8_t* out = stored.image.pixels.data();
  for (const uint32_t pixel : raster) {
    const uint32_t alpha = opaque ? 255 : TIFFGetA(pixel);
    for (int64_t c = 0; c < stored.image.channels; ++c) {
      const uint32_t value = (pixel >> (8 * c)) & 0xFF;
      *out++ = static_cast<uint8_t>(
          std::min(255U, (straight ? ((value * alpha) + 127) / 255 : value) + 255 - alpha));
    }
  }
  return stored;
}

}  // namespace topgan::io::codecs
