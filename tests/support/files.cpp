#include "tests/support/files.h"

#include <cstdlib>
#include <system_error>

namespace topgan::testing {

namespace fs = std::filesystem;

fs::path source_path(const fs::path& relative) { return TOPGAN_SOURCE_DIR / relative; }

fs::path shared_path(const fs::path& relative) {
  const char* given = std::getenv("TOPGAN_SHARED");
  return source_path(given != nullptr ? given : "../shared") / relative;
}

void ConformanceTest::SetUp() {
  if (!fs::exists(shared_path("reference"))) GTEST_SKIP() << "no reference data; set TOPGAN_SHARED";
}

ScratchFolder::ScratchFolder() {
  std::string pattern = fs::temp_directory_path() / "topgan-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error(errno, std::generic_category(), pattern);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace topgan::testing
