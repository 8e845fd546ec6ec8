#include "data/open_tree.h"

#include <algorithm>

#include "data/classic_sets.h"
#include "io/files.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;

bool is_cifar10(const fs::path& tar) {
  constexpr size_t kNamesSeen = 32;  // The archive has nine.
  return std::ranges::any_of(io::first_tar_names(tar, kNamesSeen), [](const fs::path& name) {
    return name.filename().native().starts_with("data_batch_") &&
           (name.extension().empty() || name.extension() == ".bin");
  });
}

}  // namespace

std::unique_ptr<io::FileTree> open_file_tree(const fs::path& path, const TreeOptions& options,
                                             Messages& warnings) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) {
    throw UserError("There is no {}. Give the path of a folder, a zip or a tar of pictures.", path.string());
  }
  if (error) throw io::ReadError(path, error);
  const bool is_tar = io::is_tar_name(path.filename().native());
  const std::optional<fs::path> mnist_labels = mnist_labels_of(path);
  if (!fs::is_directory(status) && !is_tar && !mnist_labels) return io::open_zip(path, options.zip_encoding);

  if (!options.zip_encoding.empty())
    warnings.push_back(warning("--zip-encoding has no effect without a zip."));
  if (fs::is_directory(status)) return io::open_folder(path);
  if (mnist_labels) return open_mnist(path, *mnist_labels);
  return is_cifar10(path) ? open_cifar10(path) : io::open_tar(path, options.cache_folder);
}

}  // namespace topgan::data
