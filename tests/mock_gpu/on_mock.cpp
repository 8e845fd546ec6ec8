#include "tests/mock_gpu/on_mock.h"

namespace topgan::testing {
namespace {

struct SkipWithoutMock : ::testing::EmptyTestEventListener {
  void OnTestStart(const ::testing::TestInfo& /*test*/) override {
    if (bench::find_mock_gpu() == nullptr) GTEST_SKIP() << "this needs the mock GPUs; see docs/mock-gpu.md";
  }
};

[[maybe_unused]] const bool kIsListening = [] {
  ::testing::UnitTest::GetInstance()->listeners().Append(new SkipWithoutMock);
  return true;
}();

}  // namespace

Command on_mock(Command command, const Variables& variables) {
  std::ranges::replace(command.arguments, std::string("--device=cpu"), std::string("--device=cuda"));
  command.arguments.insert(command.arguments.begin(), "mock-gpu");
  command.environment.insert(variables.begin(), variables.end());
  return command;
}

std::vector<int64_t> summarised(const Outcome& outcome, const std::string& figure) {
  std::vector<int64_t> values;
  std::istringstream lines(outcome.output);
  for (std::string line; std::getline(lines, line);) {
    const size_t at = line.find(" " + figure + " ");
    if (line.starts_with("mockgpu[") && at != std::string::npos)
      values.push_back(std::stoll(line.substr(at + figure.size() + 2)));
  }
  return values;
}

}  // namespace topgan::testing
