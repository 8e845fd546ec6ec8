#pragma once

#include <c10/util/BFloat16.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): CUDA's name.
using __nv_bfloat16 = c10::BFloat16;
