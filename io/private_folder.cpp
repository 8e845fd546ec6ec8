#include "io/private_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include "io/files.h"

namespace topgan::io {

void make_private_folder(const std::filesystem::path& path) {
  make_folders(path);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || chmod(path.c_str(), status.st_mode & S_IRWXU) == 0) return;
  // A file system without modes, such as FAT, refuses even the owner.
  if (status.st_uid != geteuid())
    throw WriteError(path, "it belongs to another user, who could read what is put there");
}

}  // namespace topgan::io
