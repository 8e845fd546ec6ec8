#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "io/codecs/codecs.h"

namespace topgan::io::codecs {
namespace {

int orientation_of(const WebPDemuxer* chunks) {
  WebPChunkIterator exif;
  if (WebPDemuxGetChunk(chunks, "EXIF", 1, &exif) == 0) return 1;
  const std::string_view block(reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size);
  WebPDemuxReleaseChunkIterator(&exif);
  return exif_orientation(block);
}

}  // namespace

Stored decode_webp(std::string_view contents, const Request& request) {
  const WebPData data{reinterpret_cast<const uint8_t*>(contents.data()), contents.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> chunks(WebPDemux(&data), WebPDemuxDelete);
  if (!chunks) fail_as_damaged("the WebP file is cut off or malformed");

  Stored stored{.orientation = orientation_of(chunks.get())};
  stored.prepare({WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH),
                  WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT), 4},
                 request);
  if (!request.pixels) return stored;

  // The animation decoder reads a still picture as one frame. It gives straight RGBA by default.
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> frames(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  uint8_t* canvas = nullptr;
  int timestamp = 0;
  if (!frames || WebPAnimDecoderGetNext(frames.get(), &canvas, &timestamp) == 0) {
    fail_as_damaged("its WebP data cannot be decoded");
  }
  std::copy_n(canvas, stored.image.bytes(), stored.image.pixels.begin());
  return stored;
}

}  // namespace topgan::io::codecs
