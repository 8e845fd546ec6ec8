#pragma once

#include <gmock/gmock.h>

#include <random>
#include <string>

#include "base/errors.h"
#include "io/files.h"
#include "io/image.h"

namespace topgan::testing {

// Matches a callable that throws an Error of the user's own making, whose message holds all of the parts.
template <class... Parts>
auto Refuses(const Parts&... parts) {  // NOLINT(readability-identifier-naming): named like gMock's matchers.
  return ::testing::Throws<Error>(
      ::testing::AllOf(::testing::Property(&Error::is_transient, false),
                       ::testing::Property(&Error::what, ::testing::AllOf(::testing::HasSubstr(parts)...))));
}

// The same for a fault of the disk or the network.
template <class... Parts>
auto FailsForNow(const Parts&... parts) {  // NOLINT(readability-identifier-naming)
  return ::testing::ThrowsMessage<IoError>(::testing::AllOf(::testing::HasSubstr(parts)...));
}

inline io::Image noise_image(const io::ImageShape& shape, unsigned seed) {
  io::Image image(shape);
  std::mt19937 random(seed);
  for (uint8_t& value : image.pixels) value = static_cast<uint8_t>(random());
  return image;
}

inline void save(const std::filesystem::path& path, std::string_view contents) {
  io::make_folders(path.parent_path());
  io::write_file(path, contents, io::Durability::kCache);
}

inline std::string noise_png(const io::ImageShape& shape, unsigned seed) {
  return io::encode_png(noise_image(shape, seed), io::PngCompression::kStored);
}

// The contents with a few bytes changed, and sometimes cut short.
inline std::string mutated(std::string contents, std::mt19937& random) {
  for (auto changes = 1 + (random() % 3); changes > 0; --changes) {
    contents[random() % contents.size()] = static_cast<char>(random());
  }
  if (random() % 4 == 0) contents.resize(random() % contents.size());
  return contents;
}

}  // namespace topgan::testing
