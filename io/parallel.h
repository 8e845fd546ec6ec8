#pragma once

#include <type_traits>

#include "base/machine.h"
#include "io/prefetcher.h"
#include "io/progress.h"

namespace topgan::io {

// For i from 0 to count − 1, calls take(i, make(i)): `make` on all cores, and `take` here and in order.
template <class Make, class Take>
void map_in_parallel(int64_t count, std::string_view task, const Progress& progress, Make make, Take take) {
  constexpr int64_t kResultsPerThread = 8;  // Enough to keep the others busy behind one slow item.
  const int64_t threads = usable_cores();
  Prefetcher<std::invoke_result_t<Make, int64_t>> results(count, threads, kResultsPerThread * threads, make);
  for (int64_t i = 0; i < count; ++i) {
    take(i, results.next());
    if (progress) progress(task, i + 1, count);
  }
}

}  // namespace topgan::io
