#include "inference/image_writers.h"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>

#include "base/message.h"
#include "io/files.h"

namespace topgan::inference {

void write_pngs(const at::Tensor& pictures, int64_t first, const Naming& name) {
  io::make_folders(name(first).parent_path());
  const std::vector<at::Tensor> each = pictures.unbind();
  at::parallel_for(0, std::ssize(each), 1, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      // Not flushed: a picture can be made again in less time than a disk takes to confirm it.
      io::write_file(name(first + i), io::encode_png(networks::to_image(each[i])), io::Durability::kCache);
    }
  });
}

void check_grid_fits(int64_t rows, int64_t columns, const io::ImageShape& cell, std::string_view remedy) {
  if (rows * columns <= io::kMaxImagePixels / (cell.width * cell.height) &&
      std::max(rows * cell.height, columns * cell.width) <= kMaxGridSide)
    return;
  throw UserError("The grid would be past the limit of {} pixels, or of {} on a side. {}",
                  io::kMaxImagePixels, kMaxGridSide, remedy);
}

ImageGrid::ImageGrid(int64_t rows, int64_t columns, const io::ImageShape& cell, int64_t gap)
    : columns_(columns),
      gap_(gap),
      image_({(columns * (cell.width + gap)) + gap, (rows * (cell.height + gap)) + gap, cell.channels}) {}

void ImageGrid::put(int64_t first, const at::Tensor& pictures) {
  const at::Tensor whole =
      at::from_blob(image_.pixels.data(), {image_.height, image_.width, image_.channels}, at::kByte);
  const int64_t height = pictures.size(1);
  const int64_t width = pictures.size(2);
  for (int64_t i = 0; i < pictures.size(0); ++i) {
    const auto [row, column] = std::div(first + i, columns_);
    whole.narrow(0, gap_ + (row * (height + gap_)), height)
        .narrow(1, gap_ + (column * (width + gap_)), width)
        .copy_(pictures[i]);
  }
}

at::Tensor ImageGrid::pixels() const {
  return at::tensor(image_.pixels).view({1, image_.height, image_.width, image_.channels});
}

VideoWriter::VideoWriter(VideoSpec spec, const io::ImageShape& frame)
    : spec_(std::move(spec)),
      has_alpha_(frame.channels == 4),
      encoder_(
          io::VideoEncoder::start({frame.width, frame.height, has_alpha_ ? 3 : frame.channels}, spec_.fps)) {
  io::make_folders(spec_.path.parent_path());
  if (!encoder_) spec_.save_frames = true;
  if (std::error_code absent; encoder_ && exists(spec_.path, absent))
    print_message(warning("{} exists, and is replaced when the new video is whole. Ctrl-C keeps it.",
                          spec_.path.string()));
}

void VideoWriter::add(const at::Tensor& frames) {
  if (spec_.save_frames) write_pngs(frames, frames_, spec_.frame_name);
  for (int64_t i = 0; encoder_ && i < frames.size(0); ++i)
    encoder_->add(io::over_white(networks::to_image(frames[i])).pixels);
  frames_ += frames.size(0);
}

std::string VideoWriter::finish() {
  std::string report;
  if (spec_.save_frames) {
    report = fmt::format("Wrote {} to {}\n", counted(frames_, "frame"),
                         spec_.frame_name(0).parent_path().string());
    if (std::error_code absent; exists(spec_.frame_name(frames_), absent)) {
      report += warning("the frames from {} on are those of an earlier command.",
                        spec_.frame_name(frames_).filename().string())
                    .shown() +
                "\n";
    }
  }
  if (!encoder_) {
    return report +
           "There is no video, because ffmpeg is not on the PATH. Install it with "
           "`sudo apt install ffmpeg` or `conda install -c conda-forge ffmpeg`.\n";
  }
  encoder_->save(spec_.path);
  if (has_alpha_)
    report += "An .mp4 can't hold transparency, so the video is over white. PNG frames keep it.\n";
  return fmt::format("{}Wrote {}\n", report, spec_.path.string());
}

std::string write_video(const Sampler& sampler, const Sequence& sequence, const VideoSpec& spec,
                        const io::Progress& progress) {
  VideoWriter video(spec, sampler.shape());
  sampler.render(sequence, progress, [&](int64_t /*first*/, const at::Tensor& frames) { video.add(frames); });
  return video.finish();
}

}  // namespace topgan::inference
