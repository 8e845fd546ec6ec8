// The build defines these, in release.cmake.
#pragma once

namespace topgan::job {

extern const char* const kVersion;

// With "-dirty" if the checkout had changes, and "unknown" for sources from outside git.
extern const char* const kCommit;

}  // namespace topgan::job
