#include "data/survey.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <regex>

#include "base/printable.h"
#include "data/classic_sets.h"
#include "data/framing.h"
#include "io/files.h"
#include "io/npz.h"
#include "io/parallel.h"
#include "io/safetensors.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;

Finding examine_file(std::string_view contents, bool decode_prepared) {
  const std::vector<uint64_t> pages = io::pages_of(contents);
  const io::ImageHeader first = io::probe_image(contents);
  // Finding a window decodes the deep ones anyway.
  const bool decodes = decode_prepared && is_prepared(first) && !first.sample_type.is_deep();
  Finding finding{.contents = io::digest_of(contents),
                  .width = static_cast<int32_t>(first.width),
                  .height = static_cast<int32_t>(first.height),
                  .channels = static_cast<int32_t>(first.channels),
                  .pages = static_cast<int32_t>(pages.size()),
                  .decoded = static_cast<uint8_t>(decodes),
                  .has_band = static_cast<uint8_t>(first.has_band),
                  .has_alpha = static_cast<uint8_t>(first.has_alpha),
                  .has_profile = static_cast<uint8_t>(first.has_profile),
                  .sample_type = first.sample_type,
                  .container = first.container,
                  .has_gain_map = static_cast<uint8_t>(first.has_gain_map)};
  for (const uint64_t page : pages) {
    const io::ImageHeader header = page == 0 ? first : io::probe_image(contents, page);
    if (header.sample_type.is_deep()) finding.deep_samples += header.bytes();
    if (decodes) check_pixels(contents, page);
  }
  return finding;
}

std::string seal(const io::FileTree& tree, std::span<const std::byte> findings) {
  constexpr std::string_view kLayout = "findings-2";  // Raise it when Finding changes.
  return io::Hasher().add(kLayout).add(tree.stamp()).add(findings).digest().hex();
}

// `others` are the names of the pictures that have neither alpha nor a band.
Messages describe_fourth_channel(const io::Fit& fit, size_t with_alpha, size_t with_band,
                                 const std::vector<std::string>& others) {
  const auto pictures = [](size_t count) { return counted(static_cast<int64_t>(count), "picture"); };
  Messages lines;
  if (fit.is_alpha_data) {
    if (fit.channels == 4 && !others.empty())
      lines.push_back(
          warning("the fourth channel is data, but is missing in {}, and is set to 255 there: {}.",
                  pictures(others.size()), some_of(others)));
    if (fit.channels != 4 && with_alpha + with_band > 0)
      lines.push_back(note("Dropped the fourth channel of {}.", pictures(with_alpha + with_band)));
    return lines;
  }
  if (fit.channels != 4 && with_alpha > 0)
    lines.push_back(
        note("Put {} with an alpha channel over white. --channels=4 would keep it, or --alpha=data if it is "
             "a mask, a depth or a band.",
             pictures(with_alpha)));
  if (with_band > 0)
    lines.push_back(note("Dropped the extra bands of {}. --alpha=data would keep up to four channels.",
                         pictures(with_band)));
  if (fit.channels == 4 && with_alpha == 0 && fit.framing != io::Framing::kPad)
    lines.push_back(warning("no picture has an alpha channel, so all are opaque. --channels=3 is enough."));
  return lines;
}

}  // namespace

std::unique_ptr<io::FileTree> open_file_tree(const DataOptions& options, const fs::path& tar_cache) {
  const fs::path& path = options.path;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) {
    throw UserError("There is no {}. Give the path of a folder, a zip or a tar of pictures.", path.string());
  }
  if (error) throw io::ReadError(path, error);
  if (fs::is_directory(status)) return io::open_folder(path);
  if (auto mnist = open_mnist(path)) return mnist;
  if (auto arrays = io::open_numpy_pictures(path)) return arrays;
  if (!io::is_tar_name(path.filename().native())) return io::open_zip(path, options.zip_encoding);
  std::unique_ptr<io::FileTree> tar = io::open_tar(path, tar_cache);
  if (auto cifar = open_cifar10(path, *tar)) return cifar;
  return tar;
}

bool is_packed_name(const std::string& name) {
  static const std::regex names(R"(dataset\.json|[0-9]{5}(/img[0-9]{8}\.(png|jpg))?)");
  return std::regex_match(name, names);
}

void check_pixels(std::string_view contents, uint64_t page) {
  io::decode_image(contents,
                   {.enough_side = 1, .applies_profile = false, .window = io::Window{0, 1}, .page = page});
}

Survey::Survey(DataOptions options, Labelling without_cond, const fs::path& tar_cache)
    : options_(std::move(options)),
      tree_(open_file_tree(options_, tar_cache)),
      catalogue_(make_catalogue(
          *tree_, options_.path,
          {options_.cond ? Labelling::kRequired : without_cond, options_.label_file, options_.classes},
          faults_)),
      findings_(tree_->files().size()) {}

void Survey::recall(const fs::path& memo) {
  try {
    io::ArrayFile file = io::read_safetensors(memo);
    const std::span<const std::byte> bytes = file.arrays["findings"].bytes;
    if (bytes.size() != std::span(findings_).size_bytes() || file.metadata["seal"] != seal(*tree_, bytes))
      return;
    std::memcpy(findings_.data(), bytes.data(), bytes.size());
    recalled_ = findings_;
  } catch (const Error&) {
    return;  // The file is missing or damaged, so the pictures are examined again.
  }
}

void Survey::remember(const fs::path& memo) const {
  if (!tree_->settled() || findings_ == recalled_) return;
  const std::span<const std::byte> bytes = std::as_bytes(std::span(findings_));
  io::make_private_folder(memo.parent_path());
  io::write_safetensors(memo,
                        {.arrays = {{"findings", {io::ElementType::kUint8, {std::ssize(bytes)}, bytes}}},
                         .metadata = {{"seal", seal(*tree_, bytes)}}});
}

void Survey::examine(bool decode_prepared, const io::Progress& progress,
                     const std::function<bool(size_t)>& wanted) {
  std::vector<size_t> unknown;
  for (size_t position = 0; position < catalogue_.files.size(); ++position) {
    if (!finding(position).usable() && (!wanted || wanted(position))) unknown.push_back(position);
  }
  for_each(unknown, "Checking pictures", progress, [&](size_t position) -> Step {
    const size_t file = catalogue_.files[position];
    return
        [this, file, found = examine_file(tree_->read(file), decode_prepared)] { findings_[file] = found; };
  });
}

io::Fit Survey::choose_fit(const io::Progress& progress) {
  bool is_packed = true;
  bool all_have_alpha = true;
  bool any_has_alpha = false;
  bool any_has_band = false;
  bool has_colour = false;
  for (const size_t position : usable()) {
    is_packed = is_packed && is_packed_name(name(position));
    all_have_alpha &= finding(position).has_alpha != 0;
    any_has_alpha |= finding(position).has_alpha != 0;
    any_has_band |= finding(position).has_band != 0;
    has_colour |= finding(position).channels == 3;
  }
  // Other programs often write an alpha channel that is not used, but dataset_tool only when it is asked to.
  const bool is_packed_with_alpha = is_packed && all_have_alpha;
  const bool wants_band = options_.channels == 4 && any_has_band && !any_has_alpha;
  const bool is_alpha_data = options_.is_alpha_data.value_or(catalogue_.is_alpha_data || wants_band);
  const int64_t colours = has_colour ? 3 : 1;
  const ImageSize size =
      options_.size.value_or(halved_to(natural_size(shapes(), is_packed), options_.largest_default_side));
  return {.width = size.width,
          .height = size.height,
          .channels = options_.channels.value_or(is_alpha_data || is_packed_with_alpha ? 4 : colours),
          .window = choose_window(is_alpha_data, progress),
          .is_alpha_data = is_alpha_data};
}

std::optional<io::Window> Survey::choose_window(bool is_alpha_data, const io::Progress& progress) {
  int64_t samples = 0;
  for (const size_t position : usable()) samples += finding(position).deep_samples;
  if (samples == 0) return std::nullopt;
  if (options_.window) return options_.window;

  // The findings count a multispectral picture as grey, but as data it has three colours.
  io::WindowFinder finder(is_alpha_data ? 3 * samples : samples);
  std::mutex mutex;
  decode_each(
      "Measuring pictures", progress, [](const Finding& one) { return one.deep_samples > 0; },
      [&](std::string_view contents, uint64_t page) {
        const io::DeepSamples deep = io::deep_samples(contents, page, is_alpha_data);
        const std::scoped_lock lock(mutex);
        if (deep.type.is_deep()) finder.add(deep.values, deep.type);
        return std::string();
      });
  return finder.window();
}

void Survey::decode_each(std::string_view task, const io::Progress& progress,
                         const std::function<bool(const Finding&)>& wanted,
                         const std::function<std::string(std::string_view, uint64_t)>& decode,
                         const std::function<void(size_t, const std::vector<std::string>&)>& take) {
  std::vector<size_t> positions = usable();
  std::erase_if(positions, [&](size_t position) { return !wanted(finding(position)); });
  for_each(positions, task, progress, [&](size_t position) -> Step {
    const std::string contents = read(position);
    std::vector<std::string> pages;
    for (const uint64_t page : io::pages_of(contents)) pages.push_back(decode(contents, page));
    return [this, &take, position, pages = std::move(pages)] {
      findings_[catalogue_.files[position]].decoded = 1;
      if (take) take(position, pages);
    };
  });
}

void Survey::for_each(const std::vector<size_t>& positions, std::string_view task,
                      const io::Progress& progress, const std::function<Step(size_t)>& work) {
  const auto attempt = [&](int64_t i) -> Step {
    const auto reject = [&](std::string reason, bool lacks_decoder = false) {
      return [this, position = positions[i], reason = std::move(reason), lacks_decoder] {
        findings_[catalogue_.files[position]] = {};
        faults_.add(name(position), reason, lacks_decoder);
      };
    };
    try {
      return work(positions[i]);
    } catch (const io::MissingDecoder& error) {
      return reject(error.what(), /*lacks_decoder=*/true);
    } catch (const Error& error) {
      return reject(error.what());
    } catch (const std::bad_alloc&) {
      return reject("there is not enough memory to decode it; make it smaller");
    }
  };
  io::map_in_parallel(std::ssize(positions), task, progress, attempt,
                      [](int64_t, const Step& step) { step(); });
}

std::string Survey::read(size_t position) const {
  std::string contents = tree_->read(catalogue_.files[position]);
  if (io::digest_of(contents) != finding(position).contents)
    throw UserError("it has changed since it was checked");
  return contents;
}

std::vector<size_t> Survey::usable() const {
  std::vector<size_t> positions;
  for (size_t position = 0; position < catalogue_.files.size(); ++position) {
    if (finding(position).usable()) positions.push_back(position);
  }
  return positions;
}

std::vector<Survey::Page> Survey::pages() const {
  std::vector<Page> all;
  for (const size_t position : usable()) {
    for (int64_t number = 0; number < finding(position).pages; ++number) all.push_back({position, number});
  }
  return all;
}

std::vector<io::ImageShape> Survey::shapes() const {
  std::vector<io::ImageShape> all;
  for (const Page& page : pages()) all.push_back(finding(page.position).shape());
  return all;
}

Messages Survey::conclude(const io::Fit& fit) const {
  const auto names_of = [&](const auto& holds) {
    std::vector<std::string> names;
    for (const size_t position : usable()) {
      if (holds(finding(position))) names.push_back(name(position));
    }
    return names;
  };
  const auto pictures = [](const std::vector<std::string>& names) {
    return counted(std::ssize(names), "picture");
  };

  Messages lines;
  if (!options_.zip_encoding.empty() && !tree_->is_zip())
    lines.push_back(warning("--zip-encoding has no effect without a zip."));
  if (fit.window) {
    lines.push_back(
        note("The values from {} to {} become 0 to 255{}. Use --window=LOW,HIGH to choose other values.",
             fit.window->low, fit.window->high,
             fit.is_alpha_data && fit.channels == 4 ? ", in the fourth channel too" : ""));
  } else if (options_.window) {
    lines.push_back(warning("--window has no effect, because all pictures have 8 bits."));
  }
  if (const auto line = describe_fit(shapes(), fit)) lines.push_back({.text = *line});
  if (const auto names = names_of([](const Finding& one) { return one.pages > 1; }); !names.empty())
    lines.push_back(note("Each page of {} is a picture.", counted(std::ssize(names), "TIFF stack")));
  if (const auto names = names_of([](const Finding& one) { return one.has_profile != 0; }); !names.empty())
    lines.push_back(note("Converted the colours of {} from an embedded profile to sRGB.", pictures(names)));
  if (const auto names = names_of([](const Finding& one) { return one.channels == 1; });
      fit.channels > 1 && !names.empty() && names.size() < usable().size()) {
    lines.push_back(note("The set is in colour, but has {}: {}.", counted(std::ssize(names), "grey picture"),
                         some_of(names)));
  }
  append(lines,
         describe_fourth_channel(fit, names_of([](const Finding& one) { return one.has_alpha != 0; }).size(),
                                 names_of([](const Finding& one) { return one.has_band != 0; }).size(),
                                 names_of([](const Finding& one) { return !one.has_fourth_channel(); })));
  append(lines, catalogue_.messages);
  faults_.settle(options_.path.native(), options_.skip_bad, usable().size(), lines);
  return lines;
}

}  // namespace topgan::data
