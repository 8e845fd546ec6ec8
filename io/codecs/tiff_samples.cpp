#include "io/codecs/tiff_samples.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

namespace topgan::io::codecs {
namespace {

struct Encoding {
  uint16_t format;
  uint8_t bits;
  float (*read)(const uint8_t*);
  float opaque;  // The highest alpha.
};

template <class Sample>
constexpr Encoding encoding(uint16_t format) {
  const auto read = [](const uint8_t* bytes) {
    Sample sample{};
    std::memcpy(&sample, bytes, sizeof(sample));
    return static_cast<float>(sample);
  };
  return {format, 8 * sizeof(Sample), read,
          std::is_integral_v<Sample> ? static_cast<float>(std::numeric_limits<Sample>::max()) : 1};
}

constexpr std::array kEncodings = {
    encoding<uint16_t>(SAMPLEFORMAT_UINT), encoding<uint32_t>(SAMPLEFORMAT_UINT),
    encoding<int8_t>(SAMPLEFORMAT_INT),    encoding<int16_t>(SAMPLEFORMAT_INT),
    encoding<int32_t>(SAMPLEFORMAT_INT),   encoding<float>(SAMPLEFORMAT_IEEEFP),
    encoding<double>(SAMPLEFORMAT_IEEEFP)};

const Encoding* encoding_of(TIFF* tiff) {
  if (field<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC, UINT16_MAX) > PHOTOMETRIC_RGB) return nullptr;
  const auto format = field<uint16_t>(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const auto bits = field<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE, 1);
  const auto* const found = std::ranges::find_if(
      kEncodings, [&](const Encoding& one) { return one.format == format && one.bits == bits; });
  return found == kEncodings.end() ? nullptr : found;
}

// A page is stored in strips or tiles, each with all channels or with one.
class BlockReader {
 public:
  BlockReader(TIFF* tiff, const Encoding& encoding, Stored& stored)
      : tiff_(tiff),
        encoding_(encoding),
        image_(stored.image),
        colours_(image_.channels - (stored.has_alpha ? 1 : 0)),
        values_(stored.deep.values),
        is_tiled_(TIFFIsTiled(tiff) != 0),
        width_(field<uint32_t>(tiff, TIFFTAG_TILEWIDTH, image_.width)),
        height_(is_tiled_ ? field<uint32_t>(tiff, TIFFTAG_TILELENGTH, 0)
                          : std::min<int64_t>(field<uint32_t>(tiff, TIFFTAG_ROWSPERSTRIP, UINT32_MAX),
                                              image_.height)),
        channels_(field<uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL, 1)) {
    if (channels_ < image_.channels) fail_as_damaged("it has too few channels");
    if (field<uint16_t>(tiff, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE) channels_ = 1;
    if (width_ == 0 || height_ == 0 || width_ > 4 * kMaxImagePixels / height_ / channels_)
      fail_as_damaged("its strips or tiles have an impossible size");
    block_.resize(width_ * height_ * channels_ * encoding.bits / 8);
    values_.resize(image_.width * image_.height * colours_);
  }

  void read_all() {
    for (int64_t plane = 0; plane < image_.channels; plane += channels_) {
      for (int64_t top = 0; top < image_.height; top += height_) {
        for (int64_t left = 0; left < image_.width; left += width_) read(left, top, plane);
      }
    }
  }

 private:
  void read(int64_t left, int64_t top, int64_t plane) {
    const int64_t sample_bytes = encoding_.bits / 8;
    const int64_t rows = std::min(height_, image_.height - top);
    const tmsize_t count = is_tiled_ ? TIFFReadEncodedTile(tiff_, TIFFComputeTile(tiff_, left, top, 0, plane),
                                                           block_.data(), std::ssize(block_))
                                     : TIFFReadEncodedStrip(tiff_, TIFFComputeStrip(tiff_, top, plane),
                                                            block_.data(), std::ssize(block_));
    if (count < rows * width_ * channels_ * sample_bytes)
      fail_as_damaged("its TIFF data is cut off or cannot be decoded");
    for (int64_t y = 0; y < rows; ++y) {
      for (int64_t x = 0; x < std::min(width_, image_.width - left); ++x) {
        const uint8_t* const samples = &block_[((y * width_) + x) * channels_ * sample_bytes];
        for (int64_t c = 0; c < std::min(channels_, image_.channels); ++c)
          store(((top + y) * image_.width) + left + x, plane + c,
                encoding_.read(samples + (c * sample_bytes)));
      }
    }
  }

  void store(int64_t pixel, int64_t channel, float value) {
    if (channel < colours_) {
      values_[(pixel * colours_) + channel] = value;
    } else {
      image_.at(pixel, 0)[channel] = Window{0, encoding_.opaque}.level_of(value);
    }
  }

  TIFF* tiff_;
  const Encoding& encoding_;
  Image& image_;
  int64_t colours_;
  std::vector<float>& values_;
  bool is_tiled_;
  // Of a block.
  int64_t width_;
  int64_t height_;
  int64_t channels_;
  std::vector<uint8_t> block_;
};

}  // namespace

SampleType sample_type_of(TIFF* tiff) {
  const Encoding* encoding = encoding_of(tiff);
  return encoding != nullptr ? SampleType{encoding->bits, encoding->format == SAMPLEFORMAT_UINT}
                             : SampleType();
}

void read_deep_samples(TIFF* tiff, bool is_premultiplied, Stored& stored) {
  BlockReader(tiff, *encoding_of(tiff), stored).read_all();
  if (!is_premultiplied) return;
  const int64_t colours = stored.image.channels - 1;
  for (int64_t i = 0; i < std::ssize(stored.deep.values); ++i) {
    const uint8_t alpha = stored.image.at(i / colours, 0)[colours];
    if (alpha > 0) stored.deep.values[i] *= 255 / static_cast<float>(alpha);
  }
}

}  // namespace topgan::io::codecs
