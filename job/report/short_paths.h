#pragma once

#include <vector>

#include "job/report/history.h"

namespace topgan::job {

// People share reports. So this cuts each path and URL among the runs' options down to as few of its last
// names as tell it from the other runs' values.
std::vector<RunHistory> with_short_paths(std::vector<RunHistory> runs);

}  // namespace topgan::job
