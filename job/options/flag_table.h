// The flags of `train`, each listed once, with its field and the role that decides what becomes of it on a
// resume.
#pragma once

#include <functional>
#include <vector>

#include "base/flags.h"
#include "job/options/run_config.h"

namespace topgan::job {

enum class Role : uint8_t {
  kFiles,      // Where the data and the runs are.
  kJob,        // What is trained. Runs that agree on these and on their data are the same job.
  kLength,     // How long.
  kStart,      // How this command starts. Never inherited.
  kLogging,    // What is written, and how often.
  kExecution,  // How it is computed.
  kPlacement,  // Where it runs this time. Never inherited.
};

// Any member of RunConfig, written as &RunConfig::batch, so that a misspelt one fails to compile.
class Field {
 public:
  template <class T>
  Field(T RunConfig::* member) : address_(&(prototype().*member)) {}  // NOLINT(google-explicit-constructor)

  const std::string& flag_name() const;

  bool operator==(const Field&) const = default;

 private:
  static const RunConfig& prototype();

  const void* address_;
};

struct FlagRow {
  Field field;
  Flag flag;
  std::function<void(RunConfig&, const FlagValue&)> assign;
  Role role;
};

const std::vector<FlagRow>& flag_table();

// The same flags, for a command line.
const std::vector<Flag>& train_flags();

}  // namespace topgan::job
