// Starts toy_job.cpp and reads what it does.
#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <string>
#include <vector>

#include "tests/support/process.h"

namespace topgan::testing {

struct Toy {
  std::string scene;
  int processes = 0;
  double timeout = 200;
  int max_restarts = 0;

  Command command() const {
    return {
        {TOY_JOB, scene, std::to_string(processes), std::to_string(timeout), std::to_string(max_restarts)}};
  }
};

// The id of the next worker that enters the loop.
inline pid_t wait_for_worker(Process& process) {
  const std::string line = process.wait_for_line("ready ");
  return std::stoi(line.substr(line.rfind(' ')));
}

// A soft limit of one second, which a worker in the scene "costly-save" then sets about using up.
inline void limit_cpu_time(pid_t worker) {
  const rlimit limit{.rlim_cur = 1, .rlim_max = RLIM_INFINITY};
  ASSERT_EQ(prlimit(worker, RLIMIT_CPU, &limit, nullptr), 0);
}

// The job ended with this status and with one error message, which contains the text.
inline void expect_one_error(const Outcome& outcome, int status, const std::string& text) {
  EXPECT_EQ(outcome.status, status) << outcome.output;
  EXPECT_EQ(occurrences(outcome.output, "Error"), 1) << outcome.output;
  EXPECT_THAT(outcome.output, ::testing::HasSubstr(text));
}

}  // namespace topgan::testing
