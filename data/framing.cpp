#include "data/framing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "base/text.h"

namespace topgan::data {
namespace {

// The bounds of a side that is chosen for pictures of mixed shapes.
constexpr int64_t kSmallestChosenSide = 32;
constexpr int64_t kLargestChosenSide = 1024;

// As shares of a picture.
constexpr double kCropWorthSaving = 0.05;
constexpr double kCropThatHardlyMatters = 0.02;

// The pictures' proportions, rounded to half a percent, so that trying every size takes no longer for a large
// set.
class AspectRatios {
 public:
  explicit AspectRatios(Shapes shapes) {
    for (const io::ImageShape& shape : shapes)
      shares_[step_of({shape.width, shape.height})] += 1 / static_cast<double>(shapes.size());
  }

  // The mean share of a picture that is cut off.
  double cropped_by(ImageSize size) const {
    const int64_t wanted = step_of(size);
    double cropped = 0;
    for (const auto& [step, share] : shares_)
      cropped += share * (1 - std::exp(-kStep * static_cast<double>(std::abs(step - wanted))));
    return cropped;
  }

 private:
  static constexpr double kStep = 0.005;

  static int64_t step_of(ImageSize size) {
    return std::llround(std::log(static_cast<double>(size.width) / static_cast<double>(size.height)) / kStep);
  }

  std::map<int64_t, double> shares_;
};

// At about the current cost.
ImageSize least_cropping(const AspectRatios& ratios, ImageSize current) {
  std::vector<ImageSize> sizes = trainable_sizes();
  std::erase_if(sizes, [&](ImageSize size) {
    return 2 * size.pixels() <= current.pixels() || size.pixels() > 2 * current.pixels();
  });
  if (sizes.empty()) return current;
  double least = 1;
  for (const ImageSize size : sizes) least = std::min(least, ratios.cropped_by(size));
  std::erase_if(sizes,
                [&](ImageSize size) { return ratios.cropped_by(size) > least + kCropThatHardlyMatters; });
  // A small base leaves more blocks, and so more of a square model to fine-tune.
  return std::ranges::min(sizes, {}, [](ImageSize size) { return pyramid_of(size).base.pixels(); });
}

}  // namespace

bool is_prepared(const io::ImageShape& shape) {
  const ImageSize size{shape.width, shape.height};
  const bool is_classic = size.is_square() && std::has_single_bit(static_cast<uint64_t>(size.width));
  return is_trainable(size) && (is_classic || size.longer_side() <= kLargestChosenSide);
}

ImageSize natural_size(Shapes shapes, bool is_packed) {
  if (shapes.empty()) return kSmallestChosenSide;
  const ImageSize first{shapes.front().width, shapes.front().height};
  const auto is_like_first = [&](const io::ImageShape& shape) {
    return ImageSize{shape.width, shape.height} == first;
  };
  if (std::ranges::all_of(shapes, is_like_first) &&
      (is_packed ? is_trainable(first) : is_prepared(shapes.front())))
    return first;
  std::vector<uint64_t> sides;
  for (const io::ImageShape& shape : shapes) sides.push_back(std::min(shape.width, shape.height));
  const auto median = sides.begin() + (std::ssize(sides) / 2);
  std::ranges::nth_element(sides, median);
  return std::clamp(static_cast<int64_t>(std::bit_floor(*median)), kSmallestChosenSide, kLargestChosenSide);
}

ImageSize halved_to(ImageSize size, int64_t largest_side) {
  Pyramid pyramid = pyramid_of(size);
  while (pyramid.size().longer_side() > largest_side && pyramid.top > 4) pyramid.top /= 2;
  return pyramid.size();
}

std::optional<std::string> describe_fit(Shapes shapes, const io::Fit& fit) {
  const auto count = [&](const auto& holds) { return std::ranges::count_if(shapes, holds); };
  // A shape's channels leave out alpha.
  const io::ImageShape unchanged{fit.width, fit.height, std::min<int64_t>(fit.channels, 3)};
  const auto converted =
      count([&](const io::ImageShape& shape) { return shape != unchanged || fit.reframes(shape); });
  if (converted == 0) return {};
  const char* reframed = "cropped to the centre";
  if (fit.framing == io::Framing::kPad) reframed = "padded";
  if (fit.framing == io::Framing::kStretch) reframed = "stretched";
  return fmt::format("Converted {} of {} to {}x{} {}: {} {}, {} enlarged.", converted,
                     counted(std::ssize(shapes), "picture"), fit.width, fit.height,
                     channels_name(fit.channels),
                     count([&](const io::ImageShape& shape) { return fit.reframes(shape); }), reframed,
                     count([&](const io::ImageShape& shape) { return fit.enlarges(shape); }));
}

std::optional<std::string> suggest_size(Shapes shapes, ImageSize current) {
  const AspectRatios ratios(shapes);
  if (ratios.cropped_by(current) < kCropWorthSaving) return {};
  const ImageSize best = least_cropping(ratios, current);
  if (ratios.cropped_by(current) - ratios.cropped_by(best) < kCropWorthSaving) return {};
  return fmt::format("{} crops {:.0f}% of the average picture. --resolution={} would crop least, {:.0f}%.",
                     current.text(), 100 * ratios.cropped_by(current), best.text(),
                     100 * ratios.cropped_by(best));
}

}  // namespace topgan::data
