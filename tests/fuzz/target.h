// Each target defines feed(). Refusing the input is fine; any other exception, or a sanitizer's report, is a
// fault.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/errors.h"

void feed(std::string_view input);

// libFuzzer's entry, which each program includes once.
// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    feed({reinterpret_cast<const char*>(data), size});
  } catch (const topgan::UserError&) {
    return 0;
  }
  return 0;
}
