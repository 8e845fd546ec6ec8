// H.264 videos, made by streaming pixels to ffmpeg.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>

#include "io/image.h"
#include "io/outdir.h"

namespace topgan::io {

class VideoEncoder {
 public:
  // Null if there is no ffmpeg on the PATH. An odd side gains a black line, since players need even ones.
  static std::unique_ptr<VideoEncoder> start(const ImageShape& frame, int64_t fps);

  ~VideoEncoder();
  VideoEncoder(const VideoEncoder&) = delete;
  VideoEncoder& operator=(const VideoEncoder&) = delete;

  // The pixels of one or more frames. This and save() throw UserError, with what ffmpeg said, if it fails.
  void add(std::span<const uint8_t> pixels);

  // Ends the video, and returns the .mp4; or only now writes it, atomically.
  std::string finish();
  void save(Outdir& outdir, const std::filesystem::path& path);

 private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  VideoEncoder();
  bool wait_for_success();
  [[noreturn]] void fail() const;

  // Files without names: an interrupted command leaves nothing behind, and ffmpeg sees none of the user's
  // paths.
  File video_;
  File messages_;
  int input_ = -1;
  pid_t process_ = 0;
};

}  // namespace topgan::io
