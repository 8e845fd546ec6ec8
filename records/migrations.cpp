#include "records/migrations.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "base/printable.h"
#include "base/unicode.h"
#include "data/labels/classes.h"
#include "data/pictures.h"

namespace topgan::records {
namespace {

using data::Label;
using data::Pictures;
using Kind = DataMatch::Kind;

// Migration puts these before a fingerprint, by the rules that made it.
constexpr std::string_view kOf90fd202 = "90fd202:";
constexpr std::string_view kOfF8ac885 = "f8ac885:";

std::string_view without_prefix(std::string_view fingerprint) {
  return fingerprint.substr(fingerprint.find(':') + 1);
}

// The HEIF files that a run could read, which depended on its machine's libheif. --skip-bad dropped the rest.
enum class HeifSupport : uint8_t { kAll, kWithoutGainMaps, kNone };

// A set as an earlier release read it: the first page of each file that it could decode.
class EarlierSet {
 public:
  EarlierSet(const Pictures& pictures, std::string_view fingerprint, HeifSupport heif)
      : today_(pictures.summary()),
        heif_(heif),
        is_first_release_(fingerprint.starts_with(kOf90fd202)),
        fingerprint_(without_prefix(fingerprint)) {
    io::Hasher contents;
    for (int64_t index = 0; index < today_.count; ++index) {
      const auto [name, finding, page] = pictures.source(index);
      if (page > 0 || !could_decode(finding)) continue;
      names_.push_back(name);
      if (!today_.labels.empty()) labels_.push_back(today_.labels[index]);
      contents.add(finding.contents);
      if (finding.has_profile != 0 && !is_first_release_) contents.add(std::string_view("sRGB"));
      ignored_profiles_ |= finding.has_profile != 0 && is_first_release_;
    }
    // The demo set has no files, and has never changed.
    contents_ = pictures.source(0).name.empty() ? today_.contents : contents.digest();
  }

  DataMatch match() const {
    if (data::fingerprint_of(contents_, labels_) == fingerprint_)
      return {Kind::kSameData, {}, describe_change()};
    return labels_.empty() ? DataMatch() : match_subfolders();
  }

 private:
  bool could_decode(const data::Finding& finding) const {
    if (heif_ == HeifSupport::kWithoutGainMaps && finding.has_gain_map != 0) return false;
    const bool reads_heif = !is_first_release_ && heif_ != HeifSupport::kNone;
    return finding.sample_type.bits <= 16 && finding.container != io::Container::kHeifBurst &&
           (reads_heif || finding.container != io::Container::kHeif);
  }

  // Each top subfolder was a class, in the order of their names as text.
  DataMatch match_subfolders() const {
    const size_t shared = data::shared_folder(names_).size();
    const auto folder_of = [&](std::string_view name) {
      const std::string folder(name.substr(shared, name.find('/', shared) - shared));
      return is_first_release_ ? folder : to_nfc(folder);
    };
    std::map<std::string, std::set<Label>> classes_today;
    for (size_t i = 0; i < names_.size(); ++i) classes_today[folder_of(names_[i])].insert(labels_[i]);
    std::map<std::string, int64_t> numbers;
    for (const auto& [folder, classes] : classes_today) numbers.emplace(folder, std::ssize(numbers));
    std::vector<Label> labels;
    for (const std::string_view name : names_) labels.emplace_back(numbers[folder_of(name)]);
    if (data::fingerprint_of(contents_, labels) != fingerprint_) return {};

    DataMatch match{.kind = Kind::kSameData, .change = describe_change()};
    if (today_.class_names.size() != classes_today.size()) return {Kind::kOtherClasses};
    for (const auto& [folder, classes] : classes_today) {
      const auto* const number = std::get_if<int64_t>(&*classes.begin());
      if (classes.size() > 1 || number == nullptr) return {Kind::kOtherClasses};
      const std::string& name = match.class_names.emplace_back(today_.class_names[*number]);
      if (data::class_key(name) != data::class_key(printable(folder))) return {Kind::kOtherClasses};
    }
    const bool has_merged =
        std::set(match.class_names.begin(), match.class_names.end()).size() < numbers.size();
    return has_merged ? DataMatch{Kind::kOtherClasses} : match;
  }

  std::string describe_change() const {
    std::vector<std::string> changes;
    if (const int64_t more = today_.count - std::ssize(names_); more > 0)
      changes.push_back("it reads " + counted(more, "more picture"));
    if (ignored_profiles_) changes.emplace_back("it applies colour profiles");
    if (const auto& window = today_.window; window && *window != io::SampleType{16}.whole_range())
      changes.push_back(fmt::format("the values from {} to {} fill 0 to 255", window->low, window->high));
    if (changes.empty()) return {};
    return fmt::format("The files are the same, but this release gives other pixels: {}.",
                       join(changes, ", and "));
  }

  const Pictures::Summary& today_;
  HeifSupport heif_;
  bool is_first_release_;
  std::string_view fingerprint_;
  std::vector<std::string_view> names_;
  std::vector<Label> labels_;  // Today's.
  io::Digest contents_;
  bool ignored_profiles_ = false;
};

// Cat and cat were two classes. Opened with the run's names, the set now leaves one of them empty.
bool has_merged_classes(const Pictures::Summary& today, const std::vector<std::string>& class_names) {
  if (today.class_names != class_names) return false;
  const std::set<Label> used(today.labels.begin(), today.labels.end());
  std::set<std::string> keys;
  for (const std::string& name : class_names) keys.insert(data::class_key(name));
  return keys.size() < class_names.size() && used.size() == keys.size();
}

// The presets' values used to be implied, but for small-data's, which were stored as if they were typed.
void store_preset_values(nlohmann::json& settings) {
  nlohmann::json& options = settings["options"];
  nlohmann::json& derived = settings["derived"];
  const nlohmann::json preset = options.contains("cfg") ? options["cfg"] : "auto";
  const bool fine_tunes = settings["fine_tuning"] == true;
  const bool ramps_up = preset == "small-data" ||
                        (!fine_tunes && (preset == "auto" || preset == "cifar" || preset == "cifarbaseline"));
  const nlohmann::json implied = {{"pl-weight", preset == "cifar" ? 0.0 : 2.0},
                                  {"mixing", preset == "cifar" ? 0.0 : 0.9},
                                  {"ada-kimg", fine_tunes ? 100.0 : 500.0},
                                  {"ema-rampup", ramps_up ? 0.05 : 0.0}};
  for (const auto& [name, value] : implied.items()) {
    if (!options.contains(name)) derived.emplace(name, value);
  }
  const nlohmann::json of_small_data = {
      {"vision-aided", true}, {"tick", 1}, {"metrics", "kd_resnet_500,mem_pixels"}, {"metrics-snap", 5}};
  for (const auto& [name, value] : of_small_data.items()) {
    if (preset != "small-data" || !options.contains(name) || options[name] != value) continue;
    derived[name] = options[name];
    options.erase(name);
  }
}

void migrate_to_version_3(nlohmann::json& settings) {
  settings["data_fingerprint"] =
      fmt::format("{}{}", settings.contains("data_version") ? kOfF8ac885 : kOf90fd202,
                  settings["data_fingerprint"].get<std::string>());
  // Such a run drew all its grids from other latents, until today's code takes it over.
  if (!settings.contains("has_seeded_grid")) settings["unseeded_grids_kimg"] = 1e9;
  for (const char* key : {"data_version", "fits_gpu_memory", "has_seeded_grid"}) settings.erase(key);
  if (settings["options"].is_object() && settings["derived"].is_object()) store_preset_values(settings);
  settings[kSettingsVersionKey] = 3;
}

// Typing --cfg=auto, or --vision-aided=0 without a --cfg, used not to be part of the job.
void migrate_to_version_4(nlohmann::json& settings) {
  if (settings["options"].is_object() && settings["job"].is_object() && !settings["job"].contains("resume")) {
    const nlohmann::json options = settings["options"];
    if (options.value("cfg", nlohmann::json()) == "auto") settings["job"].emplace("cfg", "auto");
    if (!options.contains("cfg") && options.value("vision-aided", nlohmann::json()) == false)
      settings["job"].emplace("vision-aided", false);
  }
  settings[kSettingsVersionKey] = 4;
}

}  // namespace

nlohmann::json migrate_settings(nlohmann::json settings) {
  if (!settings.contains("data_fingerprint") || !settings["data_fingerprint"].is_string()) return settings;
  if (!settings.contains(kSettingsVersionKey)) migrate_to_version_3(settings);
  if (settings[kSettingsVersionKey] == 3) migrate_to_version_4(settings);
  return settings;
}

bool is_same_fingerprint(std::string_view first, std::string_view second) {
  return without_prefix(first) == without_prefix(second);
}

DataMatch match_data(const Pictures& pictures, const std::string& fingerprint,
                     const std::vector<std::string>& class_names) {
  const Pictures::Summary& today = pictures.summary();
  if (!fingerprint.starts_with(kOf90fd202) && !fingerprint.starts_with(kOfF8ac885))
    return {data::fingerprint_of(today.contents, today.labels) == fingerprint ? Kind::kSameData
                                                                              : Kind::kOtherData};
  for (const HeifSupport heif : {HeifSupport::kAll, HeifSupport::kWithoutGainMaps, HeifSupport::kNone}) {
    if (DataMatch match = EarlierSet(pictures, fingerprint, heif).match(); match.kind != Kind::kOtherData)
      return match;
  }
  return {has_merged_classes(today, class_names) ? Kind::kOtherClasses : Kind::kOtherData};
}

}  // namespace topgan::records
