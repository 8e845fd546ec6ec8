#include "base/runtime_variables.h"

#include <cstdlib>
#include <string>

namespace topgan {
namespace {

// By default a waiting thread spins for milliseconds, even if the thread that it waits for needs its core.
bool shorten_spinning() {
  if (std::getenv("OMP_WAIT_POLICY") != nullptr || std::getenv("GOMP_SPINCOUNT") != nullptr) return false;
  return setenv("GOMP_SPINCOUNT", "1000", /*overwrite=*/1) == 0;
}

// By default a thread keeps 7 free blocks of each size. Autograd frees hundreds at once, and threads would
// then wait for the heap's lock.
bool enlarge_thread_caches() {
  const char* given = std::getenv("GLIBC_TUNABLES");
  const std::string others = given != nullptr ? std::string(given) + ":" : "";
  if (others.find("tcache_count") != std::string::npos) return false;
  return setenv("GLIBC_TUNABLES", (others + "glibc.malloc.tcache_count=2000").c_str(), /*overwrite=*/1) == 0;
}

}  // namespace

bool set_runtime_variables() {
  const bool shortened = shorten_spinning();
  return enlarge_thread_caches() || shortened;
}

}  // namespace topgan
