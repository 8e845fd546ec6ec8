#include "inference/style_mixing.h"

#include <ATen/ATen.h>

#include "base/errors.h"
#include "inference/image_writers.h"

namespace topgan::inference {
namespace {

struct Ingredient {
  const NamedSequence& samples;
  int64_t index;
};

// The two samples of the grid's cell. Its first row and column show each by itself, and cell 0 is empty.
std::pair<Ingredient, Ingredient> ingredients_of(const StyleMixing& mixing, int64_t cell) {
  const auto [row, column] = std::div(cell, mixing.columns.length + 1);
  const Ingredient of_row{mixing.rows, row - 1};
  const Ingredient of_column{mixing.columns, column - 1};
  return {row > 0 ? of_row : of_column, column > 0 ? of_column : of_row};
}

}  // namespace

void write_style_mixes(const Sampler& sampler, const StyleMixing& mixing, const std::filesystem::path& folder,
                       const io::Progress& progress) {
  check_layers(mixing.layers, sampler.generator(), "--styles");
  const int64_t rows = mixing.rows.length + 1;
  const int64_t columns = mixing.columns.length + 1;
  check_grid_fits(rows, columns, sampler.shape(), "Give fewer --rows or --cols.");

  const Sequence cells{(rows * columns) - 1, [&](int64_t index) {
                         const auto [base, donor] = ingredients_of(mixing, index + 1);
                         const Sample sample = base.samples.sample(base.index);
                         const Sample other = donor.samples.sample(donor.index);
                         // A seed and a projected latent can't share a batch.
                         const at::Tensor ws =
                             sample.latent.dim() == other.latent.dim()
                                 ? sampler.latents({sample, other})
                                 : at::cat({sampler.latents({sample}), sampler.latents({other})});
                         for (const int64_t layer : mixing.layers) ws[0][layer].copy_(ws[1][layer]);
                         return Sample{ws[0], 1, sample.noise_seed};
                       }};
  io::Outdir outdir(folder);
  ImageGrid grid(rows, columns, sampler.shape(), 0);
  sampler.render(cells, progress, [&](int64_t first, const at::Tensor& pictures) {
    grid.put(first + 1, pictures);
    write_pngs(outdir, pictures, first + 1, [&](int64_t cell) {
      const auto [base, donor] = ingredients_of(mixing, cell);
      return folder /
             fmt::format("{}-{}.png", base.samples.name(base.index), donor.samples.name(donor.index));
    });
  });
  outdir.write(folder / "grid.png", io::encode_png(grid.image()));
}

}  // namespace topgan::inference
