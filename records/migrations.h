// Turns what earlier releases stored about a run into today's form.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

namespace topgan::data {
class Pictures;
}

namespace topgan::records {

inline constexpr auto kSettingsVersionKey = "version";
inline constexpr int kSettingsVersion = 4;

// The contents of a training_options.json, or the same in a snapshot, in today's form. Any other JSON comes
// back as it is.
nlohmann::json migrate_settings(nlohmann::json settings);

// Whether two records are of the same data, though only one may have been migrated.
bool is_same_fingerprint(std::string_view first, std::string_view second);

struct DataMatch {
  enum class Kind : uint8_t {
    kOtherData,
    kSameData,
    kOtherClasses  // The run's files, which today's rules sort into other classes.
  };

  Kind kind = Kind::kOtherData;
  std::vector<std::string> class_names;  // In the run's order, if its release did not store them.
  std::string change;                    // A line on how today's pixels differ from the run's, if they do.
};

// Whether a run was trained on these pictures, which were opened with its class names. An earlier release
// made its fingerprint by other rules, so this works out what that release would have made of their files.
DataMatch match_data(const data::Pictures& pictures, const std::string& fingerprint,
                     const std::vector<std::string>& class_names);

}  // namespace topgan::records
