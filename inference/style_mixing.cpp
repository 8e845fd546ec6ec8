#include "inference/style_mixing.h"

#include <ATen/ATen.h>

#include "base/errors.h"
#include "inference/image_writers.h"

namespace topgan::inference {
namespace {

// The two seeds of the grid's cell. Its first row and column show each seed by itself, and cell 0 is empty.
std::pair<uint32_t, uint32_t> seeds_of_cell(const StyleMixing& mixing, int64_t cell) {
  const auto [row, column] = std::div(cell, std::ssize(mixing.columns) + 1);
  return {row > 0 ? mixing.rows[row - 1] : mixing.columns[column - 1],
          column > 0 ? mixing.columns[column - 1] : mixing.rows[row - 1]};
}

}  // namespace

void write_style_mixes(const Sampler& sampler, const StyleMixing& mixing, const std::filesystem::path& folder,
                       const io::Progress& progress) {
  const int64_t num_ws = sampler.generator().num_ws();
  if (std::ranges::max(mixing.layers) >= num_ws) {
    throw UserError("This model has {} layers. Give --styles from 0 to {}.", num_ws, num_ws - 1);
  }
  const int64_t rows = std::ssize(mixing.rows) + 1;
  const int64_t columns = std::ssize(mixing.columns) + 1;
  const io::ImageShape picture = sampler.shape();
  const int64_t most_cells = io::kMaxImagePixels / (picture.width * picture.height);
  if (rows * columns > most_cells ||
      std::max(rows * picture.height, columns * picture.width) > kMaxGridSide) {
    throw UserError(
        "The grid would be past the limit of {} pixels, or of {} on a side. Give fewer --rows or --cols.",
        io::kMaxImagePixels, kMaxGridSide);
  }

  const Sequence cells{(rows * columns) - 1, [&](int64_t index) {
                         const auto [base, donor] = seeds_of_cell(mixing, index + 1);
                         const at::Tensor ws = sampler.latents({sampler.sample(base), sampler.sample(donor)});
                         for (const int64_t layer : mixing.layers) ws[0][layer].copy_(ws[1][layer]);
                         return Sample{ws[0], 1, base};
                       }};
  ImageGrid grid(rows, columns, picture, 0);
  sampler.render(cells, progress, [&](int64_t first, const at::Tensor& pictures) {
    grid.put(first + 1, pictures);
    write_pngs(pictures, first + 1, [&](int64_t cell) {
      const auto [base, donor] = seeds_of_cell(mixing, cell);
      return folder / fmt::format("{}-{}.png", base, donor);
    });
  });
  io::write_png(folder / "grid.png", grid.image());
}

}  // namespace topgan::inference
