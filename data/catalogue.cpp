#include "data/catalogue.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/errors.h"
#include "base/printable.h"
#include "data/labels/class_names.h"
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

constexpr auto kLegacyNames =
    "The zip's names are not UTF-8, so they are read as CP437. If they look wrong, name the code page of the "
    "Windows that made it, as in --zip-encoding=CP850, CP866, CP932 or CP936.";

enum class Role : uint8_t { kPicture, kRaw, kLabels, kOther };

// The first bytes of a file that may be of no use, so that failing to read it is no fault.
std::string peek(const io::FileTree& tree, size_t file) {
  try {
    return tree.read_head(file, io::kSignatureBytes);
  } catch (const Error&) {
    return {};
  }
}

Role role_of(const io::FileTree& tree, size_t file, LabelSearch& label_search) {
  const fs::path name = tree.files()[file].name;
  if (std::ranges::any_of(name, [](const fs::path& part) { return io::is_system_name(part.native()); }))
    return Role::kOther;
  if (label_search.take(file)) return Role::kLabels;
  const std::string extension = lower_case(name.extension().native());
  if (std::ranges::count(kPictureExtensions, extension) > 0) return Role::kPicture;
  if (std::ranges::count(kRawExtensions, extension) > 0) return Role::kRaw;
  if (extension == ".thm") return Role::kOther;  // A camera's thumbnail of a video.
  // Pictures saved from the web often have no extension, or a query after it.
  return io::has_image_signature(peek(tree, file)) ? Role::kPicture : Role::kOther;
}

// Keeps only the pictures that have a label, if any has.
void add_labels(PictureLabels found, const io::FileTree& tree, std::span<const std::string_view> names,
                Catalogue& catalogue, Faults& faults) {
  catalogue.label_dim = found.classes.dim;
  catalogue.class_names = std::move(found.classes.names);
  catalogue.notes.insert(catalogue.notes.end(), found.classes.notes.begin(), found.classes.notes.end());
  catalogue.warnings = std::move(found.classes.warnings);
  if (found.labels.empty()) return;

  if (tree.has_legacy_names()) {
    catalogue.notes.emplace_back(kLegacyNames);
    if (!found.unmatched.empty()) faults.advise(kLegacyNames);
  }
  for (const auto& [name, reason] : found.unmatched) faults.add(name, reason);
  size_t position = 0;
  for (const size_t file : std::exchange(catalogue.files, {})) {
    while (names[position] != tree.files()[file].name) ++position;
    if (const std::optional<Label>& label = found.labels[position]) {
      catalogue.files.push_back(file);
      catalogue.labels.push_back(*label);
    } else {
      const auto blank = found.blanks.find(position);
      faults.add(names[position], blank != found.blanks.end() ? blank->second : found.lack);
    }
  }
}

void number_as_in_model(const ModelClasses& model, Catalogue& catalogue) {
  if (model.names.empty() || catalogue.class_names.empty() || catalogue.labels.empty() ||
      !std::holds_alternative<int64_t>(catalogue.labels.front()))
    return;
  NumberedNames matched = match_names(catalogue.class_names, model.names);
  for (Label& label : catalogue.labels) label = matched.numbers[std::get<int64_t>(label)];
  catalogue.class_names = std::move(matched.names);
  catalogue.label_dim = std::ssize(catalogue.class_names);
}

}  // namespace

Catalogue make_catalogue(const io::FileTree& tree, const std::string& data_name,
                         const CatalogueOptions& options, Faults& faults) {
  const auto name_of = [&](size_t file) -> const std::string& { return tree.files()[file].name; };
  std::vector<size_t> sorted(tree.files().size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {}, name_of);

  Catalogue catalogue;
  std::vector<std::string_view> names;
  LabelSearch label_search(tree, data_name, options);
  std::vector<std::string> ignored;
  for (const size_t file : sorted) {
    const Role role = role_of(tree, file, label_search);
    if (role == Role::kPicture) catalogue.files.push_back(file);
    if (role == Role::kPicture || role == Role::kRaw) names.emplace_back(name_of(file));
    if (role == Role::kRaw)
      faults.add(name_of(file), "camera raw files cannot be read; export it as JPEG or PNG");
    if (role == Role::kOther) ignored.push_back(name_of(file));
  }
  if (names.empty()) {
    throw UserError(
        "{} holds no pictures{}. Give a folder, a zip or a tar with PNG, JPEG, WebP, HEIC, AVIF, GIF, BMP or "
        "TIFF files.",
        data_name, ignored.empty() ? "" : ", only " + some_of(ignored));
  }
  if (!ignored.empty()) {
    catalogue.notes.push_back(fmt::format("Ignored {}, such as {}.",
                                          counted(std::ssize(ignored), "hidden or other file"),
                                          printable(ignored.back())));
  }

  add_labels(label_search.read(names), tree, names, catalogue, faults);
  number_as_in_model(options.classes, catalogue);
  return catalogue;
}

Messages Catalogue::messages() const {
  Messages all;
  for (const std::string& text : notes) all.push_back({Severity::kNote, text});
  for (const std::string& text : warnings) all.push_back({Severity::kWarning, text});
  return all;
}

}  // namespace topgan::data
