#pragma once

#include <stdexcept>

#include "base/text.h"

namespace topgan {

// A mistake that the user can mend. Its message names the cause and the remedy; commands print it alone
// and exit with kExitStatus.
class UserError : public std::runtime_error {
 public:
  static constexpr int kExitStatus = 2;

  template <class... Parts>
  explicit UserError(const Parts&... parts) : std::runtime_error(concat(parts...)) {}
};

}  // namespace topgan
