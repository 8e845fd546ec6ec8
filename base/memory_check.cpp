#include "base/memory_check.h"

#include "base/machine.h"
#include "base/user_error.h"

namespace topgan {

void check_fits_memory(double least_bytes, std::string_view task, std::string_view remedy) {
  constexpr double kGibibyte = 1 << 30;
  const double memory = usable_memory();
  if (least_bytes <= memory) return;
  throw UserError(task,
                  formatted(" needs at least %.1f GiB of memory, and this process may use %.1f GiB. ",
                            least_bytes / kGibibyte, memory / kGibibyte),
                  remedy);
}

}  // namespace topgan
