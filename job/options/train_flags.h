// Flags of `train`, as they were given: which ones, and the RunConfig that they make with the defaults.
#pragma once

#include <initializer_list>

#include "job/options/flag_table.h"

namespace topgan::job {

// None of them given.
inline Flags no_flags() { return Flags(train_flags()); }

class TrainFlags {
 public:
  TrainFlags() : TrainFlags(no_flags()) {}
  explicit TrainFlags(Flags flags);

  const RunConfig& operator*() const { return config_; }
  const RunConfig* operator->() const { return &config_; }

  // For files, and for the folders that share flags with other commands.
  const Flags& by_name() const { return flags_; }

  bool is_given(Field field) const { return flags_.is_given(field.flag_name()); }
  bool is_default(Field field) const { return value(field) == flags_.default_value(field.flag_name()); }
  // As it is typed and stored: the given value, or else the default.
  std::optional<FlagValue> value(Field field) const { return flags_.value(field.flag_name()); }

  void set(Field field, FlagValue value);
  void erase(std::initializer_list<Field> fields);
  // Takes over the other's given values, in place of its own.
  void override_with(const TrainFlags& other);

  // Those of the given flags that have one of the roles.
  TrainFlags with_roles(std::initializer_list<Role> roles) const;
  // Those that a continued run takes over.
  TrainFlags inheritable() const;

 private:
  void fill_config();

  Flags flags_;
  RunConfig config_;
};

// What tells a typed command's job from others on the same data.
TrainFlags job_of(const TrainFlags& typed);

// A line such as "--gamma: 1 -> 2" for each flag whose value differs.
std::vector<std::string> differences(const TrainFlags& before, const TrainFlags& after);

// A command that a shell can be given as it is. `program` must be quoted already.
std::string command_text(const std::string& program, const TrainFlags& flags);

}  // namespace topgan::job
