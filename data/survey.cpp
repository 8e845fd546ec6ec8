#include "data/survey.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "io/files.h"
#include "io/parallel.h"
#include "io/safetensors.h"

namespace topgan::data {
namespace {

// The bounds of a side that is chosen for pictures of mixed shapes.
constexpr uint64_t kSmallestChosenSide = 32;
constexpr uint64_t kLargestChosenSide = 1024;

bool is_prepared(const io::ImageShape& shape) {
  return shape.width == shape.height && shape.width >= 4 &&
         std::has_single_bit(static_cast<uint64_t>(shape.width));
}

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
  io::make_folders(memo.parent_path());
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
    const io::ImageHeader shape = io::probe_image(contents);
    const bool decoded = decode_prepared && is_prepared(shape);
    if (decoded) io::decode_image(contents, {.enough_side = 1});
    return Finding{io::digest_of(contents), static_cast<int32_t>(shape.width),
                   static_cast<int32_t>(shape.height), static_cast<int32_t>(shape.channels),
                   static_cast<int32_t>(decoded)};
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

io::Fit Survey::natural_fit() const {
  std::vector<uint64_t> sides;
  bool colour = false;
  bool prepared = true;
  for (const size_t position : usable()) {
    const io::ImageShape shape = finding(position).shape();
    sides.push_back(std::min(shape.width, shape.height));
    colour |= shape.channels == 3;
    prepared &= is_prepared(shape) && sides.back() == sides.front();
  }
  if (sides.empty()) return {.width = kSmallestChosenSide};
  const auto median = sides.begin() + (std::ssize(sides) / 2);
  std::ranges::nth_element(sides, median);
  const uint64_t side =
      prepared ? *median : std::clamp(std::bit_floor(*median), kSmallestChosenSide, kLargestChosenSide);
  return {.width = static_cast<int64_t>(side), .channels = colour ? 3 : 1};
}

std::optional<std::string> Survey::describe(const io::Fit& fit) const {
  const std::vector<size_t> positions = usable();
  const auto count = [&](const auto& holds) {
    return std::ranges::count_if(positions,
                                 [&](size_t position) { return holds(finding(position).shape()); });
  };
  const auto converted =
      count([&](const io::ImageShape& shape) { return shape != fit.shape() || fit.reframes(shape); });
  if (converted == 0) return {};
  const char* reframed = "cropped to the centre";
  if (fit.framing == io::Framing::kPad) reframed = "padded";
  if (fit.framing == io::Framing::kStretch) reframed = "stretched";
  return fmt::format("Converted {} of {} to {}x{}{}{} {}, {} enlarged.", converted,
                     counted(std::ssize(positions), "picture"), fit.width, fit.height,
                     fit.channels == 1 ? " grey: " : " RGB: ",
                     count([&](const io::ImageShape& shape) { return fit.reframes(shape); }), reframed,
                     count([&](const io::ImageShape& shape) { return fit.enlarges(shape); }));
}

}  // namespace topgan::data
