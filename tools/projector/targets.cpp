#include "tools/projector/targets.h"

#include <algorithm>
#include <set>

#include "base/printable.h"
#include "io/files.h"
#include "io/image.h"

namespace topgan::tools {

namespace fs = std::filesystem;

std::vector<Target> find_targets(const fs::path& source, const fs::path& outdir, const MessageSink& tell) {
  std::error_code error;
  if (!is_directory(source, error)) return {{source, outdir}};
  const std::set<fs::path> entries{fs::directory_iterator(source, error), fs::directory_iterator()};
  if (error) throw io::ReadError(source, error);

  std::vector<fs::path> pictures;
  for (const fs::path& entry : entries) {
    if (entry.filename().string().starts_with('.')) continue;
    if (is_regular_file(entry, error) && io::has_image_signature(io::read_file(entry, io::kSignatureBytes))) {
      pictures.push_back(entry);
    } else {
      tell(note("Skipping {}, which is no picture.", printable(entry.string())));
    }
  }
  if (pictures.empty())
    throw UserError("{} holds no picture. Name one, or the folder that they lie in.", source.string());

  std::vector<Target> targets;
  std::set<std::string> taken = {"projected_w.npz"};
  for (const fs::path& file : pictures) {
    // A subfolder must not take the name of its picture either, which may lie beside it.
    std::string name = file.has_extension() ? file.stem().string() : file.stem().string() + "-1";
    for (int number = 2; !taken.insert(name).second; ++number)
      name = fmt::format("{}-{}", file.stem().string(), number);
    targets.push_back({file, outdir / name});
  }
  return targets;
}

}  // namespace topgan::tools
