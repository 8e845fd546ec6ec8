#include "inference/factor_study.h"

#include <ATen/ATen.h>

#include <numeric>

#include "inference/animation.h"
#include "inference/file_names.h"
#include "inference/output.h"
#include "io/files.h"

namespace topgan::inference {
namespace {

class StudyWriter {
 public:
  StudyWriter(const Sampler& sampler, const FactorStudy& study, const io::Progress& progress,
              const std::function<void(const std::string&)>& tell)
      : sampler_(sampler),
        study_(study),
        progress_(progress),
        tell_(tell),
        indices_(study.directions.size(1)) {
    std::iota(indices_.begin(), indices_.end(), 0);
    if (study.indices) indices_ = *study.indices;
    index_names_ = study.indices ? listed_in_name(indices_, "-") : "all";
    check();
  }

  // Rows that would take a sheet past the limits of a picture go on to further ones.
  void write_sheets(uint32_t seed) const {
    constexpr int64_t kGap = 2;
    const io::ImageShape cell = sampler_.shape();
    const int64_t height = std::min(kMaxSheetSide, io::kMaxImagePixels / ((3 * cell.width) + (4 * kGap)));
    const int64_t most_rows = (height - kGap) / (cell.height + kGap);
    for (int64_t top = 0; top < std::ssize(indices_); top += most_rows) {
      const int64_t rows = std::min(most_rows, std::ssize(indices_) - top);
      Sheet sheet(rows, 3, cell, kGap);
      sampler_.paint({3 * rows, [&](int64_t i) { return moved(seed, indices_[top + (i / 3)], (i % 3) - 1); }},
                     progress_,
                     [&](int64_t first, const at::Tensor& pictures) { sheet.put(first, pictures); });
      const std::string part = top == 0 ? "" : concat("_part-", (top / most_rows) + 1);
      const std::filesystem::path path =
          study_.folder / concat(name(concat(seed), index_names_), part, ".png");
      io::make_folders(study_.folder);
      io::write_png(path, sheet.image());
      tell_(concat("Wrote ", path.string(), "\n"));
    }
  }

  void write_videos(uint32_t seed) const {
    const std::string seed_names = listed_in_name(study_.seeds, "-");
    const std::filesystem::path folder =
        study_.folder / name(seed_names, index_names_) / concat("seed-", seed);
    for (const uint32_t index : indices_) {
      const Series ends{2, [&](int64_t end) { return moved(seed, index, (2 * end) - 1); }};
      const Pacing pacing{.frames = static_cast<int64_t>(frames()), .first_psi = sampler_.shot(seed).psi};
      const FilmSpec film{
          .video = folder / (name(seed_names, concat(index)) + ".mp4"), .frame_name = [&](int64_t frame) {
            return folder / concat("index-", index) / "frames" / formatted("%04ld.png", frame);
          }};
      tell_(write_film(sampler_, interpolation(sampler_, ends, along_line, pacing), film, progress_));
    }
  }

 private:
  void check() const {
    const int64_t count = study_.directions.size(1);
    if (std::ranges::max(indices_) >= count) {
      throw UserError("The factor file has ", count, " directions. Give --index from 0 to ", count - 1,
                      ", or -1 for all.");
    }
    const networks::GeneratorSpec& spec = sampler_.generator().architecture().generator;
    if (study_.moves_z && spec.z_dim != spec.w_dim) {
      throw UserError("The directions have ", spec.w_dim, " numbers, and this model's z has ", spec.z_dim,
                      ". Give --space=w, without --move-z.");
    }
    if (study_.video_increment && (frames() < 1 || frames() > kMaxSteps)) {
      throw UserError("A video has twice --degree over --vid_increment frames, which must be from 1 to ",
                      kMaxSteps, ".");
    }
    const int64_t each = 3 + (study_.video_increment ? static_cast<int64_t>(frames()) : 0);
    if (std::ssize(study_.seeds) * std::ssize(indices_) > kMaxSteps / each) {
      throw UserError(each, " pictures for each of ", counted(std::ssize(study_.seeds), "seed"), " and ",
                      counted(std::ssize(indices_), "direction"), " are past the limit of ", kMaxSteps,
                      " in all. Give fewer --seeds or --index",
                      study_.video_increment ? ", or a larger --vid_increment." : ".");
    }
  }

  double frames() const { return 2 * std::abs(study_.degree) / *study_.video_increment; }

  std::string name(const std::string& seeds, const std::string& indices) const {
    return concat("seed-", seeds, "_index-", indices, "_degree-", study_.degree_name);
  }

  Shot moved(uint32_t seed, int64_t index, int64_t sign) const {
    Shot shot = sampler_.shot(seed);
    if (!study_.moves_z) shot.latent = sampler_.latents({{shot.latent}})[0];
    shot.latent =
        shot.latent + (study_.directions.select(1, index).to(shot.latent.options()) * (sign * study_.degree));
    return shot;
  }

  const Sampler& sampler_;
  const FactorStudy& study_;
  const io::Progress& progress_;
  const std::function<void(const std::string&)>& tell_;
  std::vector<uint32_t> indices_;
  std::string index_names_;
};

}  // namespace

void write_factor_study(const Sampler& sampler, const FactorStudy& study, const io::Progress& progress,
                        const std::function<void(const std::string&)>& tell) {
  const StudyWriter writer(sampler, study, progress, tell);
  for (const uint32_t seed : study.seeds) writer.write_sheets(seed);
  if (!study.video_increment) return;
  for (const uint32_t seed : study.seeds) writer.write_videos(seed);
}

}  // namespace topgan::inference
