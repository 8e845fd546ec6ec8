#pragma once

#include <gtest/gtest.h>

#include <filesystem>

namespace topgan::testing {

// A file of the checkout.
std::filesystem::path source_path(const std::filesystem::path& relative);

// A file of the reference data, which lives in $TOPGAN_SHARED, or else in `shared` beside the checkout.
std::filesystem::path shared_path(const std::filesystem::path& relative);

// The base of suites named *Conformance: they are skipped where the reference data is absent.
class ConformanceTest : public ::testing::Test {
 protected:
  void SetUp() override;
};

// A new, empty folder that is removed with this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& relative) const { return path_ / relative; }

 private:
  std::filesystem::path path_;
};

}  // namespace topgan::testing
