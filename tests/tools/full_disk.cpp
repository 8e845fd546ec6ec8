// Preloaded, this leaves no room for .jsonl files while the file $TOPGAN_FULL_WHILE exists. $TOPGAN_FULL_AT
// names the call that says so: write, or close as on NFS.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

bool fails(std::string_view call, int descriptor) {
  if (call != std::getenv("TOPGAN_FULL_AT")) return false;
  std::error_code ignored;
  const std::filesystem::path link = "/proc/self/fd/" + std::to_string(descriptor);
  const auto mode = symlink_status(link, ignored).permissions();
  return (mode & std::filesystem::perms::owner_write) != std::filesystem::perms::none &&
         read_symlink(link, ignored).filename().native().find(".jsonl") != std::string::npos &&
         std::filesystem::exists(std::getenv("TOPGAN_FULL_WHILE"), ignored);
}

int no_room() {
  errno = ENOSPC;
  return -1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved names.
extern "C" ssize_t write(int descriptor, const void* bytes, size_t count) {
  return fails("write", descriptor) ? no_room() : syscall(SYS_write, descriptor, bytes, count);
}

extern "C" int close(int descriptor) {
  const bool is_failing = fails("close", descriptor);
  const auto result = static_cast<int>(syscall(SYS_close, descriptor));
  return is_failing ? no_room() : result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
