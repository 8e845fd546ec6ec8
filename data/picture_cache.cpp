#include "data/picture_cache.h"

#include "io/files.h"
#include "io/private_folder.h"

namespace topgan::data {

PictureCache::PictureCache(const std::filesystem::path& folder, const io::Fit& fit)
    : folder_(folder / (fit.width == fit.height
                            ? fmt::format("{}x{}", fit.width, fit.channels)
                            : fmt::format("{}x{}x{}", fit.width, fit.height, fit.channels))),
      shape_(fit.shape()),
      window_(fit.window ? fit.window->text() : "") {}

bool PictureCache::has(const Finding& finding) const {
  std::error_code unreadable;
  return exists(path_of(finding, finding.pages - 1), unreadable);
}

std::optional<io::Image> PictureCache::read(const Finding& finding, int64_t page) const {
  try {
    io::Image image = io::decode_image(io::read_file(path_of(finding, page)), {.keeps_alpha = true});
    if (image.shape() == shape_) return image;
  } catch (const Error&) {
    return {};  // The original gives the same pixels.
  }
  return {};
}

void PictureCache::write(const Finding& finding, int64_t page, std::string_view png) const {
  const std::filesystem::path path = path_of(finding, page);
  io::make_private_folder(path.parent_path());
  io::write_file(path, png, io::Durability::kCache);
}

// The name has all that decides the pixels.
std::filesystem::path PictureCache::path_of(const Finding& finding, int64_t page) const {
  std::string name = finding.contents.hex();
  if (page > 0) name += fmt::format("-page{}", page);
  if (finding.deep_samples > 0) name += "-" + window_;
  if (finding.has_profile != 0) name += "-srgb";
  return folder_ / name.substr(0, 2) / (name + ".png");
}

}  // namespace topgan::data
