#include "data/catalogue.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/errors.h"
#include "base/printable.h"
#include "data/classic_sets.h"
#include "io/files.h"
#include "io/image.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;

// Files with these extensions are meant as pictures, so one that cannot be decoded is a fault.
constexpr auto kPictureExtensions = std::to_array<std::string_view>(
    {".apng", ".avif", ".bmp", ".dds", ".exr",  ".gif", ".hdr", ".heic", ".heif", ".hif",
     ".j2k",  ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".jxl", ".pbm",  ".pcx",  ".pgm",
     ".png",  ".pnm",  ".ppm", ".psd", ".qoi",  ".svg", ".tga", ".tif",  ".tiff", ".webp"});

// Most of these pass for TIFF files, but would decode to their thumbnail.
constexpr auto kRawExtensions =
    std::to_array<std::string_view>({".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".iiq", ".nef", ".nrw",
                                     ".orf", ".pef", ".raf", ".raw", ".rw2", ".srw", ".dcr", ".erf", ".fff",
                                     ".gpr", ".kdc", ".mef", ".mos", ".mrw", ".rwl", ".sr2", ".srf", ".x3f"});

enum class Role : uint8_t { kPicture, kRaw, kLabels, kOther };

// The first bytes of a file that may be of no use, so that failing to read it is no fault.
std::string peek(const io::FileTree& tree, size_t file) {
  try {
    return tree.read_head(file, io::kSignatureBytes);
  } catch (const Error&) {
    return {};
  }
}

Role role_of(const io::FileTree& tree, size_t file) {
  const fs::path name = tree.files()[file].name;
  if (std::ranges::any_of(name, [](const fs::path& part) { return io::is_system_name(part.native()); }))
    return Role::kOther;
  if (lower_case(name.filename().native()) == "dataset.json") return Role::kLabels;
  const std::string extension = lower_case(name.extension().native());
  if (std::ranges::count(kPictureExtensions, extension) > 0) return Role::kPicture;
  if (std::ranges::count(kRawExtensions, extension) > 0) return Role::kRaw;
  if (extension == ".thm") return Role::kOther;  // A camera's thumbnail of a video.
  // Pictures saved from the web often have no extension, or a query after it.
  return io::has_image_signature(peek(tree, file)) ? Role::kPicture : Role::kOther;
}

// The first few, for a line of text.
std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t kShown = 10;
  return join(std::span(names).first(std::min(names.size(), kShown)), ", ") +
         (names.size() > kShown ? ", ..." : "");
}

// Reads the label files that are nearest to the top. A zip often holds the data set's own folder.
LabelIndex read_labels(const io::FileTree& tree, const std::vector<size_t>& label_files,
                       std::vector<std::string>& notes) {
  const auto depth = [&](size_t file) { return std::ranges::count(tree.files()[file].name, '/'); };
  const auto top = depth(std::ranges::min(label_files, {}, depth));
  LabelIndex labels;
  for (const size_t file : label_files) {
    const std::string& name = tree.files()[file].name;
    if (depth(file) > top) {
      notes.push_back(fmt::format("Ignored {}, since there is a dataset.json above it.", printable(name)));
      continue;
    }
    std::string contents;
    try {
      contents = tree.read(file);
    } catch (const Error& error) {
      rethrow_as(error, "Cannot use {}: {}.", name, error.what());
    }
    labels.add_json(contents, name);
  }
  return labels;
}

// A single subfolder is no division into classes.
LabelIndex label_by_subfolders(std::span<const std::string_view> names, std::vector<std::string>& notes) {
  LabelIndex labels;
  std::vector<std::string> classes = labels.add_subfolders(names);
  if (classes.size() < 2) return {};
  for (size_t i = 0; i < classes.size(); ++i) classes[i] = fmt::format("{} {}", i, printable(classes[i]));
  notes.push_back(fmt::format("The {} subfolders are the classes: {}.", classes.size(), some_of(classes)));
  return labels;
}

}  // namespace

Catalogue make_catalogue(const io::FileTree& tree, const std::string& data_name, Labelling labelling,
                         Faults& faults) {
  const auto name_of = [&](size_t file) -> const std::string& { return tree.files()[file].name; };
  std::vector<size_t> sorted(tree.files().size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, name_of);

  Catalogue catalogue;
  std::vector<std::string_view> names;
  std::vector<size_t> label_files;
  std::vector<std::string> ignored;
  for (const size_t file : sorted) {
    const Role role = role_of(tree, file);
    if (role == Role::kPicture) catalogue.files.push_back(file);
    if (role == Role::kPicture || role == Role::kRaw) names.emplace_back(name_of(file));
    if (role == Role::kRaw)
      faults.add(name_of(file), "camera raw files cannot be read; export it as JPEG or PNG");
    if (role == Role::kLabels) label_files.push_back(file);
    if (role == Role::kOther) ignored.push_back(name_of(file));
  }
  if (names.empty()) {
    throw UserError(
        "{} holds no pictures{}. Give a folder or a zip with PNG, JPEG, WebP, GIF, BMP or TIFF files.",
        data_name, ignored.empty() ? "" : ", only " + some_of(ignored));
  }
  if (!ignored.empty()) {
    catalogue.notes.push_back(fmt::format("Ignored {}, such as {}.",
                                          counted(std::ssize(ignored), "hidden or other file"),
                                          printable(ignored.back())));
  }

  if (labelling == Labelling::kIgnored) {
    if (!label_files.empty() && peek(tree, label_files.front()).find("null") == std::string::npos) {
      catalogue.notes.emplace_back(kUnusedLabelsNote);
    }
    return catalogue;
  }
  LabelIndex labels;
  if (!label_files.empty()) {
    labels = read_labels(tree, label_files, catalogue.notes);
  } else if (labelling == Labelling::kRequired) {
    labels = label_by_subfolders(names, catalogue.notes);
  }
  if (labels.dim() == 0 && labelling == Labelling::kRequired) {
    throw UserError("--cond needs labels, but {}{}. Add them, or leave out --cond.", data_name,
                    label_files.empty() ? " has neither a dataset.json nor a subfolder for each class"
                                        : " has none in its dataset.json");
  }
  if (labels.dim() == 0) return catalogue;

  labels.report_strays(names, faults);
  catalogue.label_dim = labels.dim();
  for (const size_t file : std::exchange(catalogue.files, {})) {
    if (const Label* label = labels.find(name_of(file))) {
      catalogue.files.push_back(file);
      catalogue.labels.push_back(*label);
    } else {
      faults.add(name_of(file),
                 label_files.empty() ? "it is in no class's subfolder" : "it has no label in dataset.json");
    }
  }
  return catalogue;
}

std::unique_ptr<io::FileTree> open_file_tree(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (status.type() == std::filesystem::file_type::not_found) {
    throw UserError("There is no {}. Give the path of a folder or a zip of pictures.", path.string());
  }
  if (error) throw io::ReadError(path, error);
  if (std::filesystem::is_directory(status)) return io::open_folder(path);
  const std::string name = path.filename();
  if (name.ends_with(".tar.gz") || name.ends_with(".tgz") || name.ends_with(".tar"))
    return open_cifar10(path);
  if (const auto labels = mnist_labels_of(path)) return open_mnist(path, *labels);
  return io::open_zip(path);
}

}  // namespace topgan::data
