#include "job/options/train_flags.h"

#include <algorithm>

#include "base/invocation.h"
#include "job/options/presets.h"

namespace topgan::job {

TrainFlags::TrainFlags(Flags flags) : flags_(std::move(flags)) { fill_config(); }

void TrainFlags::fill_config() {
  config_ = {};
  for (const FlagRow& row : flag_table()) {
    if (const auto found = flags_.value(row.flag.name)) row.assign(config_, *found);
  }
}

void TrainFlags::set(Field field, FlagValue value) {
  flags_.set_value(field.flag_name(), std::move(value));
  fill_config();
}

void TrainFlags::erase(std::initializer_list<Field> fields) {
  for (const Field field : fields) flags_.erase(field.flag_name());
  fill_config();
}

void TrainFlags::override_with(const TrainFlags& other) {
  flags_.override_with(other.flags_);
  fill_config();
}

TrainFlags TrainFlags::with_roles(std::initializer_list<Role> roles) const {
  Flags chosen = flags_;
  for (const FlagRow& row : flag_table()) {
    if (std::ranges::count(roles, row.role) == 0) chosen.erase(row.flag.name);
  }
  return TrainFlags(chosen);
}

TrainFlags TrainFlags::inheritable() const {
  return with_roles({Role::kFiles, Role::kJob, Role::kLength, Role::kLogging, Role::kExecution});
}

TrainFlags job_of(const TrainFlags& typed) {
  TrainFlags job = typed.with_roles({Role::kJob});
  if (const auto& resume = typed->resume) {
    job.set(&RunConfig::resume, *resume);
    if (typed->resume_mode == ResumeMode::kFineTune) job.set(&RunConfig::resume_mode, "finetune");
    return job;
  }
  // Typing a default changes nothing here, as there is no stored value for it to override.
  const TrainFlags defaults = preset_flags(typed);
  for (const FlagRow& row : flag_table()) {
    if (job.is_given(row.field) && job.value(row.field) == defaults.value(row.field)) job.erase({row.field});
  }
  return job;
}

std::vector<std::string> differences(const TrainFlags& before, const TrainFlags& after) {
  const auto text = [](const std::optional<FlagValue>& value) {
    return value ? flag_text(*value) : "not given";
  };
  std::vector<std::string> lines;
  for (const FlagRow& row : flag_table()) {
    const auto old_value = before.value(row.field);
    const auto new_value = after.value(row.field);
    if (old_value != new_value)
      lines.push_back(fmt::format("--{}: {} -> {}", row.flag.name, text(old_value), text(new_value)));
  }
  return lines;
}

std::string command_text(const std::string& program, const TrainFlags& flags) {
  std::vector<std::string> words = {program};
  const auto& given = flags.by_name().given();
  for (const Flag& flag : train_flags()) {
    const auto found = given.find(flag.name);
    if (found == given.end()) continue;
    const bool stands_alone = found->second == FlagValue(true);
    words.push_back(
        fmt::format("--{}{}", flag.name, stands_alone ? "" : "=" + shell_word(flag_text(found->second))));
  }
  return join(words, " ");
}

}  // namespace topgan::job
