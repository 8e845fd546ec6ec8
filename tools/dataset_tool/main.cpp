#include <bit>
#include <csignal>
#include <iostream>

#include "data/pack.h"
#include "tools/cli/command.h"

namespace topgan::tools {
namespace {

constexpr int64_t kLargestSide = 8192;

const Command kCommand{
    .name = "dataset_tool",
    .summary = "Packs pictures into a data set of one size, which the Python trainer reads too.",
    .example = "--source=photos --dest=photos-256.zip --resolution=256 --transform=center-crop",
    .flags = {
        {"source", Flag::Path{"PATH"},
         "A folder or zip of pictures, cifar-10-python.tar.gz or train-images-idx3-ubyte.gz."},
        {"dest", Flag::Path{"PATH"}, "A new .zip, or a new or empty folder."},
        {"max-images", Flag::Integer{.min = 1}, "Take only the first pictures, by name."},
        {"width", Flag::Integer{4, kLargestSide}, "A power of two. By default, one that suits the pictures."},
        {"height", Flag::Integer{1, kLargestSide}, "The same as the width, except with center-crop-wide."},
        {"resolution", Flag::Text{"WxH"}, "Both at once, such as 256x256, or just 256."},
        {"transform", Flag::Choice{{"center-crop", "center-crop-wide", "pad"}},
         "For pictures of other proportions. Without it, they are stretched to a given size, or else "
         "cropped."},
        {"resize-filter", Flag::Choice{{"lanczos", "box"}}, "The resampling filter.", "lanczos"},
        {"cond", Flag::Switch{}, "Without a dataset.json, label the pictures by their subfolders."},
        {"skip-bad", Flag::Switch{}, "Go on without the files that cannot be used."},
    }};

struct Size {
  int64_t width;
  int64_t height;
};

Size parse_resolution(std::string_view text) {
  const auto side = [&](std::string_view part) {
    const int64_t value = parse_number<int64_t>(part).value_or(0);
    if (value < 1 || value > kLargestSide) {
      throw UserError("--resolution must be like 256x256 or 256, up to {}; it is '{}'.", kLargestSide, text);
    }
    return value;
  };
  const size_t cross = text.find_first_of("xX");
  return {side(text.substr(0, cross)), side(text.substr(cross + 1))};
}

std::optional<Size> size_of(const Flags& flags) {
  const auto width = flags.find<int64_t>("width");
  const auto height = flags.find<int64_t>("height");
  if (const auto text = flags.find<std::string>("resolution")) {
    if (width || height) throw UserError("Give either --resolution, or --width and --height.");
    return parse_resolution(*text);
  }
  if (!width && !height) return {};
  return Size{width ? *width : *height, height ? *height : *width};
}

data::PackOptions options_of(const Flags& flags) {
  const std::string transform = flags.find<std::string>("transform").value_or("");
  const bool wide = transform == "center-crop-wide";
  data::PackOptions options{.framing = transform == "pad" ? io::Framing::kPad : io::Framing::kCrop,
                            .filter = flags.get<std::string>("resize-filter") == "box"
                                          ? io::ResizeFilter::kBox
                                          : io::ResizeFilter::kLanczos,
                            .max_images = flags.find<int64_t>("max-images"),
                            .labelled = flags.get<bool>("cond"),
                            .skip_bad = flags.get<bool>("skip-bad")};
  const std::optional<Size> size = size_of(flags);
  if (!size && wide)
    throw UserError("--transform=center-crop-wide needs a size, such as --resolution=512x384.");
  if (!size) return options;

  const auto [width, height] = *size;
  if (width < 4 || !std::has_single_bit(static_cast<uint64_t>(width))) {
    throw UserError("The width must be a power of two, such as 256, and at least 4; it is {}.", width);
  }
  if (height > width || (height < width && !wide)) {
    throw UserError(
        "The networks need square pictures, and {}x{} is not. Give equal sides; or, for a wide picture "
        "between black bars, a smaller height and --transform=center-crop-wide.",
        width, height);
  }
  options.side = width;
  options.frame_height = height;
  if (transform.empty()) options.framing = io::Framing::kStretch;
  return options;
}

// A signal ends the work by an exception, so that the unfinished output is removed on the way out.
volatile std::sig_atomic_t stop_signal = 0;
struct Stopped : std::exception {};

void catch_stop_signals() {
  (void)std::signal(SIGXFSZ, SIG_IGN);  // A quota then fails the write, as a full disk does.
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    const auto before = std::signal(number, [](int caught) { stop_signal = caught; });
    if (before == SIG_IGN) (void)std::signal(number, SIG_IGN);  // As under nohup.
  }
}

int pack(const Flags& flags) {
  const auto source = flags.get<std::string>("source");
  const auto destination = flags.get<std::string>("dest");
  const data::PackOptions options = options_of(flags);
  catch_stop_signals();
  try {
    const io::Progress progress = progress_bar();
    const auto notes = data::pack_dataset(source, destination, options,
                                          [&](std::string_view task, int64_t done, int64_t total) {
                                            if (stop_signal != 0) throw Stopped();
                                            progress(task, done, total);
                                          });
    std::cout << join(notes, "\n") << "\n";
    return 0;
  } catch (const Stopped&) {
    std::cerr << "Stopped; nothing was written.\n";
    return 128 + stop_signal;
  }
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  return topgan::tools::run_command(topgan::tools::kCommand, argc, argv, topgan::tools::pack);
}
