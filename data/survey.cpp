#include "data/survey.h"

#include <algorithm>
#include <cstring>

#include "base/printable.h"
#include "data/framing.h"
#include "io/files.h"
#include "io/parallel.h"
#include "io/private_folder.h"
#include "io/safetensors.h"

namespace topgan::data {
namespace {

// What `work` returns, or else why the picture cannot be used.
template <class Work>
auto attempt(const Work& work) -> std::variant<decltype(work()), Error> {
  try {
    return work();
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return UserError("there is not enough memory to decode it; shrink it");
  }
}

std::string seal(const io::FileTree& tree, std::span<const std::byte> findings) {
  return io::Hasher().add(tree.stamp()).add(findings).digest().hex();
}

}  // namespace

std::string read_unchanged(const io::FileTree& tree, size_t file, const Finding& finding) {
  std::string contents = tree.read(file);
  if (io::digest_of(contents) != finding.contents) throw UserError("it has changed since it was checked");
  return contents;
}

void check_pixels(std::string_view contents) {
  io::decode_image(contents, {.enough_side = 1, .applies_profile = false});
}

void Survey::recall(const std::filesystem::path& memo) {
  try {
    io::ArrayFile file = io::read_safetensors(memo);
    const std::span<const std::byte> bytes = file.arrays["findings"].bytes;
    if (bytes.size() != std::span(findings_).size_bytes() || file.metadata["seal"] != seal(tree_, bytes))
      return;
    std::memcpy(findings_.data(), bytes.data(), bytes.size());
    recalled_ = findings_;
  } catch (const Error&) {
    return;  // There is no memo, or no sound one: the pictures are examined again.
  }
}

void Survey::remember(const std::filesystem::path& memo) const {
  if (!tree_.settled() || findings_ == recalled_) return;
  const std::span<const std::byte> bytes = std::as_bytes(std::span(findings_));
  io::make_private_folder(memo.parent_path());
  io::write_safetensors(memo,
                        {.arrays = {{"findings", {io::ElementType::kUint8, {std::ssize(bytes)}, bytes}}},
                         .metadata = {{"seal", seal(tree_, bytes)}}});
}

void Survey::examine(bool decode_prepared, const io::Progress& progress) {
  std::vector<size_t> unknown;
  for (size_t position = 0; position < catalogue_.files.size(); ++position) {
    if (!finding(position).usable()) unknown.push_back(position);
  }
  const auto examine_one = [&](size_t position) {
    const std::string contents = tree_.read(catalogue_.files[position]);
    if (data_version_ == 1 && io::is_heif(contents)) {
      throw UserError(
          "this run began before topgan read HEIC and AVIF, and keeps to its files; a new run reads it");
    }
    const io::ImageHeader shape = io::probe_image(contents);
    const bool decoded = decode_prepared && is_prepared(shape);
    if (decoded) check_pixels(contents);
    return Finding{io::digest_of(contents),
                   static_cast<int32_t>(shape.width),
                   static_cast<int32_t>(shape.height),
                   static_cast<int32_t>(shape.channels),
                   static_cast<uint16_t>(decoded),
                   static_cast<uint8_t>(shape.has_alpha),
                   static_cast<uint8_t>(shape.has_profile && data_version_ > 1)};
  };
  io::map_in_parallel(
      std::ssize(unknown), "Checking pictures", progress,
      [&](int64_t i) { return attempt([&] { return examine_one(unknown[i]); }); },
      [&](int64_t i, const auto& outcome) {
        if (const auto* fault = std::get_if<Error>(&outcome)) return reject(unknown[i], fault->what());
        findings_[catalogue_.files[unknown[i]]] = std::get<Finding>(outcome);
      });
}

void Survey::decode_each(std::string_view task, const io::Progress& progress,
                         const std::function<bool(const Finding&)>& wanted,
                         const std::function<std::string(std::string_view)>& decode,
                         const std::function<void(size_t, const std::string&)>& take) {
  std::vector<size_t> positions = usable();
  std::erase_if(positions, [&](size_t position) { return !wanted(finding(position)); });
  io::map_in_parallel(
      std::ssize(positions), task, progress,
      [&](int64_t i) {
        const size_t file = catalogue_.files[positions[i]];
        return attempt([&] { return decode(read_unchanged(tree_, file, findings_[file])); });
      },
      [&](int64_t i, const auto& outcome) {
        if (const auto* fault = std::get_if<Error>(&outcome)) return reject(positions[i], fault->what());
        findings_[catalogue_.files[positions[i]]].decoded = 1;
        if (take) take(positions[i], std::get<std::string>(outcome));
      });
}

void Survey::reject(size_t position, std::string_view reason) {
  const size_t file = catalogue_.files[position];
  findings_[file] = {};
  faults_.add(tree_.files()[file].name, reason);
}

std::vector<size_t> Survey::usable() const {
  std::vector<size_t> positions;
  for (size_t position = 0; position < catalogue_.files.size(); ++position) {
    if (finding(position).usable()) positions.push_back(position);
  }
  return positions;
}

std::vector<io::ImageShape> Survey::shapes() const {
  std::vector<io::ImageShape> all;
  for (const size_t position : usable()) all.push_back(finding(position).shape());
  return all;
}

Messages Survey::describe(const io::Fit& fit) const {
  const auto names_of = [&](const auto& holds) {
    std::vector<std::string> names;
    for (const size_t position : usable()) {
      if (holds(finding(position))) names.push_back(tree_.files()[catalogue_.files[position]].name);
    }
    return names;
  };
  const auto pictures = [](const std::vector<std::string>& names) {
    return counted(std::ssize(names), "picture");
  };

  Messages lines;
  if (const auto line = describe_fit(shapes(), fit)) lines.push_back({.text = *line});
  if (const auto names = names_of([](const Finding& one) { return one.has_profile != 0; }); !names.empty())
    lines.push_back(note("Converted the colours of {} from an embedded profile to sRGB.", pictures(names)));
  if (const auto names = names_of([](const Finding& one) { return one.channels == 1; });
      fit.channels > 1 && !names.empty() && names.size() < usable().size()) {
    lines.push_back(note("The set is in colour, but has {}: {}.", counted(std::ssize(names), "grey picture"),
                         printable(some_of(names))));
  }
  const auto with_alpha = names_of([](const Finding& one) { return one.has_alpha != 0; });
  if (fit.channels != 4 && !with_alpha.empty())
    lines.push_back(
        note("Put {} with an alpha channel over white. --channels=4 would keep it.", pictures(with_alpha)));
  if (fit.channels == 4 && with_alpha.empty() && fit.framing != io::Framing::kPad)
    lines.push_back(warning("no picture has an alpha channel, so all are opaque. --channels=3 would do."));
  return lines;
}

}  // namespace topgan::data
