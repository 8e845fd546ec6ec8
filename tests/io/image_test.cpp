#include "io/image.h"

#include "io/files.h"
#include "tests/io/helpers.h"
#include "tests/support/files.h"

namespace topgan::io {
namespace {

namespace fs = std::filesystem;
using testing::noise_image;
using testing::Refuses;

TEST(Png, KeepsEveryPixel) {
  for (const auto compression : {PngCompression::kStored, PngCompression::kDeflated}) {
    for (const ImageShape shape : {ImageShape{1, 1, 1}, {37, 5, 1}, {130, 257, 3}}) {
      const Image image = noise_image(shape, 1);
      const std::string contents = encode_png(image, compression);
      EXPECT_EQ(decode_image(contents), image);
      EXPECT_EQ(probe_image(contents), shape);
    }
  }
}

TEST(Png, NoticesACutOrAChangedPixel) {
  std::string contents = encode_png(noise_image({16, 16, 3}, 1), PngCompression::kStored);
  EXPECT_THAT([&] { decode_image(contents.substr(0, 300)); }, Refuses("damaged", "cut off"));
  contents[300] ^= 1;
  EXPECT_THAT([&] { decode_image(contents); }, Refuses("damaged"));
}

using ImageConformance = testing::ConformanceTest;

TEST_F(ImageConformance, OrdinaryFilesGiveTheirExpectedPixels) {
  const fs::path root = testing::shared_path("data/ordinary");
  int files = 0;
  for (const auto& entry : fs::recursive_directory_iterator(root / "images")) {
    if (!entry.is_regular_file()) continue;
    ++files;
    SCOPED_TRACE(entry.path());
    const std::string contents = read_file(entry.path());
    const Image image = decode_image(contents);
    const Image expected =
        read_image((root / "expected" / entry.path().lexically_relative(root / "images")) += ".png");
    EXPECT_EQ(probe_image(contents), image.shape());
    ASSERT_EQ(std::pair(image.width, image.height), std::pair(expected.width, expected.height));
    int worst = 0;
    double mean = 0;
    for (size_t i = 0; i < expected.pixels.size(); ++i) {
      const int error = std::abs(image.pixels[image.channels == 1 ? i / 3 : i] - expected.pixels[i]);
      worst = std::max(worst, error);
      mean += error / static_cast<double>(expected.bytes());
    }
    // JPEG decoders may differ in how they enlarge the colour planes.
    if (contents.starts_with("\xFF\xD8")) {
      EXPECT_LT(mean, 0.5);
    } else {
      EXPECT_LE(worst, 1);
    }
  }
  EXPECT_EQ(files, 122);
}

}  // namespace
}  // namespace topgan::io
