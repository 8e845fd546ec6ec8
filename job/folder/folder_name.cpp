#include "job/folder/folder_name.h"

#include <algorithm>

#include "base/printable.h"

namespace topgan::job {
namespace {

constexpr size_t kLongestDataName = 80;
constexpr size_t kLongestDescription = 240;  // With its number, a folder's name may have 255 bytes.

// The start of the name, in whole and printable characters.
std::string clipped(const std::string& data_name, size_t most_bytes) {
  std::string name = printable(data_name);
  if (name != data_name) std::ranges::replace(name, '\\', '_');
  size_t length = std::min(name.size(), most_bytes);
  while (length > 0 && (name[length] & 0xC0) == 0x80) --length;
  return name.substr(0, length);
}

}  // namespace

std::string folder_description(const Settings& settings, const std::string& data_name, int processes) {
  const Flags& flags = settings.given;
  std::string text;
  for (const std::string_view name :
       std::initializer_list<std::string_view>{kFlag.cond, kFlag.mirror, kFlag.mirrory}) {
    if (!flags.is_default(name)) text += fmt::format("-{}", name);
  }
  text += fmt::format("-{}{}", settings.flags()[kFlag.preset], processes);
  for (const std::string_view name :
       std::initializer_list<std::string_view>{kFlag.subset, kFlag.r1_gamma, kFlag.batch, kFlag.topk_gamma}) {
    if (const auto value = flags.value(name)) text += fmt::format("-{}{}", name, flag_text(*value));
  }
  if (flags[kFlag.resume]) text += settings.fine_tuning ? "-finetune" : "-resume";
  if (const auto name = flags[kFlag.name]) text += "-" + *name;
  return clipped(data_name, std::min(kLongestDataName, kLongestDescription - text.size())) + text;
}

bool is_named_after(const std::string& folder_name, const std::string& data_name) {
  constexpr size_t kComparedBytes = 20;
  return folder_name.find("-" + clipped(data_name, kComparedBytes)) != std::string::npos;
}

}  // namespace topgan::job
