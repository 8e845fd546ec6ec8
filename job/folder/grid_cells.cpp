#include "job/folder/grid_cells.h"

#include <ATen/ATen.h>

#include "base/random.h"
#include "io/files.h"
#include "io/npz.h"
#include "job/folder/saved_state.h"
#include "networks/checkpoint/tensor_bytes.h"

namespace topgan::job {
namespace {

constexpr auto kGridLabelsName = "grid-labels.npz";

at::Tensor rows_of_cells(const at::Tensor& all, const std::vector<uint32_t>& cells) {
  if (std::ranges::max(cells) >= all.size(0))
    throw UserError("This grid has at most {0} cells. Give --cells below {0}.", all.size(0));
  return all.index_select(0, at::tensor(std::vector<int64_t>(cells.begin(), cells.end())));
}

}  // namespace

at::Tensor grid_latents(int64_t z_dim, int64_t count) {
  std::vector<at::Tensor> rows;
  for (int64_t seed = 0; seed < count; ++seed)
    rows.push_back(at::tensor(seeded_normals(seed, z_dim), at::kDouble));
  return at::stack(rows);
}

void write_grid_labels(const std::filesystem::path& folder, const at::Tensor& labels) {
  const at::Tensor stored = networks::stored_form(labels.to(at::kFloat));
  io::write_file(
      folder / kGridLabelsName,
      io::encode_npz("c", {.shape = stored.sizes().vec(), .bytes = std::string(networks::bytes_of(stored))}));
}

at::Tensor latents_of_cells(const networks::Model& snapshot, const std::vector<uint32_t>& cells) {
  if (!has_saved_state(snapshot.metadata))
    throw UserError("{} does not record the run that drew the grid. Give one of the run's own snapshots.",
                    snapshot.source);
  const SavedState state = read_saved_state(snapshot);
  if (training::kimg_of(state.context.images_seen) <= state.settings.unseeded_grids_kimg) {
    throw UserError("An earlier release drew the grids of {}, whose cells can't be made again. Give --seeds.",
                    snapshot.source);
  }
  return rows_of_cells(
      grid_latents(snapshot.architecture.generator.z_dim, kMostCellsAcross * kMostCellsAcross), cells);
}

at::Tensor labels_of_cells(const networks::Model& snapshot, const std::vector<uint32_t>& cells) {
  const std::filesystem::path path = std::filesystem::path(snapshot.source).parent_path() / kGridLabelsName;
  try {
    const io::NumpyArray array = io::read_npz(path, "c");
    if (array.shape.size() != 2 || array.shape[1] != snapshot.architecture.image.label_dim ||
        array.fortran_order)
      throw UserError("{} is for another model.", path.string());
    return rows_of_cells(networks::tensor_of({array.type, array.shape, io::bytes_of(array.bytes)}), cells);
  } catch (const Error& error) {
    rethrow_as(error, "{} Without the grid's labels, give the --class of the cell's row, or its --label.",
               error.what());
  }
}

}  // namespace topgan::job
