// Sets of 16-bit, signed and float pictures, TIFF stacks, and HEIC files that need more than a plain reader.
#include <tiffio.h>

#include <cmath>

#include "data/pictures.h"
#include "tests/support/files.h"
#include "tests/support/io_helpers.h"

namespace topgan::data {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using testing::Refuses;

constexpr int kSide = 32;
constexpr int kPixels = kSide * kSide;

// From `first` to `last`, row by row.
template <class Sample>
std::vector<Sample> ramp(double first, double last, int count = kPixels) {
  std::vector<Sample> samples;
  for (int i = 0; i < count; ++i)
    samples.push_back(static_cast<Sample>(first + ((last - first) * i / (count - 1))));
  return samples;
}

class DeepSet : public ::testing::Test {
 protected:
  using Tags = std::vector<std::pair<uint32_t, int>>;

  // Appends a page to a big-endian file. Its samples are in the order of its strips, or of its one tile.
  template <class Sample>
  void add_page(const std::string& name, std::vector<Sample> samples, const Tags& tags = {}) const {
    io::make_folders((set / name).parent_path());
    TIFF* tiff = TIFFOpen((set / name).c_str(), "ab");
    const int format = std::is_floating_point_v<Sample> ? SAMPLEFORMAT_IEEEFP
                       : std::is_signed_v<Sample>       ? SAMPLEFORMAT_INT
                                                        : SAMPLEFORMAT_UINT;
    const Tags usual = {{TIFFTAG_IMAGEWIDTH, kSide},
                        {TIFFTAG_IMAGELENGTH, kSide},
                        {TIFFTAG_BITSPERSAMPLE, 8 * sizeof(Sample)},
                        {TIFFTAG_SAMPLEFORMAT, format},
                        {TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK},
                        {TIFFTAG_COMPRESSION, COMPRESSION_LZW}};
    for (const Tags* list : {&usual, &tags}) {
      for (const auto& [tag, value] : *list) TIFFSetField(tiff, tag, value);
    }
    if (TIFFIsTiled(tiff) != 0) {
      TIFFWriteEncodedTile(tiff, 0, samples.data(), samples.size() * sizeof(Sample));
    } else {
      const size_t strip = samples.size() / TIFFNumberOfStrips(tiff);
      for (size_t i = 0; i < TIFFNumberOfStrips(tiff); ++i)
        TIFFWriteEncodedStrip(tiff, i, &samples[i * strip], strip * sizeof(Sample));
    }
    TIFFClose(tiff);
  }

  std::unique_ptr<Pictures> open(PictureOptions options = {}) const {
    options.cache_dir = scratch / "cache";
    return open_pictures(set, options);
  }

  // The levels are within rounding of a ramp from `first` to `last`.
  static void expect_ramp(const io::Image& image, double first, double last) {
    const std::vector<double> expected = ramp<double>(first, last, static_cast<int>(image.bytes()));
    for (size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(image.pixels[i], expected[i], 1.1) << i;
  }

  testing::ScratchFolder scratch;
  std::filesystem::path set = scratch / "set";
};

TEST_F(DeepSet, OneWindowFromAllItsValuesFillsTheLevels) {
  add_page("a.tif", ramp<uint16_t>(0, 4095));
  add_page("b.tif", ramp<uint16_t>(0, 1023));
  const auto pictures = open();
  EXPECT_EQ(pictures->summary().window, (io::Window{0, 4095}));
  expect_ramp(pictures->read(0), 0, 255);
  expect_ramp(pictures->read(1), 0, 63.7);
}

TEST_F(DeepSet, SignedAndFloatValuesKeepTheirOrder) {
  add_page("a.tif", ramp<int16_t>(-1000, 3000), {{TIFFTAG_ROWSPERSTRIP, 8}});
  add_page("b.tif", ramp<float>(-1000, 3000));
  add_page("c.tif", ramp<double>(-1000, 3000));
  add_page("d.tif", ramp<int32_t>(-1000, 3000));
  const auto pictures = open();
  EXPECT_EQ(pictures->summary().window, (io::Window{-1000, 3000}));
  for (int i = 0; i < 4; ++i) expect_ramp(pictures->read(i), 0, 255);
}

TEST_F(DeepSet, AFewHotPixelsAndNaNsDoNotMoveTheWindow) {
  std::vector<float> samples = ramp<float>(0, 1);
  for (int i = 0; i < 10; ++i) add_page("a.tif", samples);
  samples[5] = 1e9;
  samples[6] = -1e9;
  samples[7] = NAN;
  add_page("b.tif", samples);
  const auto pictures = open();
  EXPECT_EQ(pictures->summary().window, (io::Window{0, 1}));
  const io::Image image = pictures->read(10);
  EXPECT_THAT(std::vector(image.at(5, 0), image.at(8, 0)), ::testing::ElementsAre(255, 0, 0));
}

TEST_F(DeepSet, AWideUnsignedSetKeepsItsWholeRangeAndEightBitsAreNotTouched) {
  const std::vector<uint16_t> samples = ramp<uint16_t>(10'000, 30'000);
  add_page("a.tif", samples);
  add_page("b.tif", ramp<uint8_t>(10, 20));
  const io::Image image = open()->read(0);
  for (int i = 0; i < kPixels; ++i) ASSERT_EQ(image.pixels[i], samples[i] >> 8);
  EXPECT_EQ(open({.window = io::Window{10, 20}})->read(1).pixels, ramp<uint8_t>(10, 20));
}

TEST_F(DeepSet, AGivenWindowMakesOtherDataEvenInTheCache) {
  add_page("a.tif", std::vector<uint16_t>(kPixels, 100));
  const auto bright = open({.size = ImageSize{8}, .window = io::Window{0, 200}});
  const auto dark = open({.size = ImageSize{8}, .window = io::Window{0, 400}});
  EXPECT_THAT(bright->read(0).pixels, Each(128));
  EXPECT_THAT(dark->read(0).pixels, Each(64));
  EXPECT_NE(bright->summary().contents, dark->summary().contents);

  EXPECT_EQ(io::parse_window("-1000, 0.5"), (io::Window{-1000, 0.5}));
  for (const char* text : {"5", "2,1", "1,1", "0,inf", "a,b", ""})
    EXPECT_THAT([&] { io::parse_window(text); }, Refuses("--window=0,4095")) << text;
}

TEST_F(DeepSet, ReadsTilesPlanesAndInvertedGreys) {
  constexpr int kTile = 48;
  const std::vector<uint16_t> samples = ramp<uint16_t>(0, 4095);
  std::vector<uint16_t> tile(kTile * kTile, 60'000);
  for (int y = 0; y < kSide; ++y) std::copy_n(&samples[y * kSide], kSide, &tile[y * kTile]);
  add_page("grey/a.tif", tile, {{TIFFTAG_TILEWIDTH, kTile}, {TIFFTAG_TILELENGTH, kTile}});
  add_page("grey/b.tif", samples, {{TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE}});
  expect_ramp(open()->read(0), 0, 255);
  expect_ramp(open()->read(1), 255, 0);

  const Tags rgb = {{TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB}, {TIFFTAG_SAMPLESPERPIXEL, 3}};
  const std::vector<uint16_t> colours = ramp<uint16_t>(0, 4095, 3 * kPixels);
  add_page("rgb/a.tif", colours, rgb);
  std::vector<uint16_t> planes(colours.size());
  for (int i = 0; i < 3 * kPixels; ++i) planes[((i % 3) * kPixels) + (i / 3)] = colours[i];
  add_page("rgb/b.tif", planes, {rgb[0], rgb[1], {TIFFTAG_PLANARCONFIG, PLANARCONFIG_SEPARATE}});
  expect_ramp(open()->read(2), 0, 255);
  expect_ramp(open()->read(3), 0, 255);
}

TEST_F(DeepSet, EachPageOfAStackIsAPictureWithItsFilesLabel) {
  for (const uint8_t level : {10, 20, 99, 30}) {
    add_page("a/stack.tif", std::vector<uint8_t>(kPixels, level),
             {{TIFFTAG_SUBFILETYPE, level == 99 ? FILETYPE_REDUCEDIMAGE : FILETYPE_PAGE}});
  }
  add_page("b/single.tif", std::vector<uint8_t>(kPixels, 40));
  for (const bool fills_cache : {false, true}) {
    const auto pictures = open({.labelled = true, .fills_cache = fills_cache});
    ASSERT_EQ(pictures->summary().labels, (std::vector<Label>{0, 0, 0, 1}));
    for (int i = 0; i < 4; ++i) EXPECT_THAT(pictures->read(i).pixels, Each(10 * (i + 1)));
  }

  const std::string whole = io::read_file(set / "a/stack.tif");
  testing::save(set / "a/stack.tif", whole.substr(0, whole.size() - 100));
  EXPECT_THAT([&] { open(); }, Refuses("stack.tif", "cut off"));
}

TEST_F(DeepSet, ABurstGivesItsPrimaryPicture) {
  const std::string plain = io::read_file(testing::source_path("tests/io/heic/plain.heic"));
  testing::save(set / "a.heic", plain);
  testing::save(set / "b.heic", std::string(plain).replace(8, 4, "msf1"));
  const auto pictures = open();
  EXPECT_EQ(pictures->read(1), pictures->read(0));
}

TEST_F(DeepSet, APhotoThatNeedsANewerLibheifIsNeverSkipped) {
  for (const char* name : {"ios-18.heic", "phone.heic"})
    testing::save(set / name, io::read_file(testing::source_path("tests/io/heic") / name));
  try {
    EXPECT_EQ(open({.skip_bad = true})->summary().count, 2);
  } catch (const UserError& error) {
    EXPECT_THAT(error.what(), ::testing::AllOf(HasSubstr("needs libheif 1.18"), HasSubstr("does not skip")));
  }
}

}  // namespace
}  // namespace topgan::data
