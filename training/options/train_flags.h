// The flags of `train`, each listed once, with the role that decides what becomes of it on a resume.
#pragma once

#include <initializer_list>

#include "base/flags.h"

namespace topgan::training {

enum class Role : uint8_t {
  kFiles,      // Where the data and the runs are.
  kJob,        // What is trained. Runs that agree on these and on their data are the same job.
  kLength,     // How long.
  kStart,      // How this command starts. Never inherited.
  kLogging,    // What is written, and how often.
  kExecution,  // How it is computed.
  kPlacement,  // Where it runs this time. Never inherited.
};

const std::vector<Flag>& train_flags();

Role role_of(std::string_view name);

// None of them given.
inline Flags no_flags() { return Flags(train_flags()); }

// Those of the given flags that have one of the roles.
Flags with_roles(const Flags& flags, std::initializer_list<Role> roles);

// What tells a typed command's job from others on the same data.
Flags job_of(const Flags& typed);

// A line such as "--gamma: 1 -> 2" for each flag whose value differs.
std::vector<std::string> differences(const Flags& before, const Flags& after);

// A command that a shell can be given as it is. `program` must be quoted already.
std::string command_text(const std::string& program, const Flags& flags);

}  // namespace topgan::training
