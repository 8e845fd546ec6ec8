// Preloaded, this makes the working folder answer as a mount without locks or fsync does.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string>

namespace {

bool refuses(const char* call, int descriptor, int reason) {
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  if (!path.starts_with(std::filesystem::current_path().string())) return false;
  std::fprintf(stderr, "refusing %s\n", call);
  errno = reason;
  return true;
}

}  // namespace

extern "C" int flock(int descriptor, int operation) {
  return refuses("flock", descriptor, ENOLCK) ? -1
                                              : static_cast<int>(syscall(SYS_flock, descriptor, operation));
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's is a reserved name.
extern "C" int fsync(int descriptor) {
  return refuses("fsync", descriptor, EINVAL) ? -1 : static_cast<int>(syscall(SYS_fsync, descriptor));
}
