#include "io/resize.h"
#include "tests/fuzz/target.h"

void feed(std::string_view input) {
  using topgan::io::Framing;
  constexpr int64_t kQuickBytes = 1 << 20;  // Larger pictures take the same paths, slowly.
  const topgan::io::ImageShape shape = topgan::io::probe_image(input);
  if (shape.bytes() > kQuickBytes) return;
  const topgan::io::Image image = topgan::io::decode_image(input);
  if (image.shape() != shape) throw std::logic_error("the headers promised another shape");
  for (const Framing framing : {Framing::kCrop, Framing::kPad}) {
    topgan::io::fit_image(image, {.side = 8, .channels = 1, .frame_height = 5, .framing = framing});
  }
}
