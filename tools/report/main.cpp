#include <algorithm>
#include <iostream>

#include "base/invocation.h"
#include "io/files.h"
#include "job/report/page.h"
#include "tools/cli/command.h"

namespace topgan::tools {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxRuns = 24;

Command report_command() {
  return {
      .name = "report",
      .summary = "Writes a page that shows a run or compares several. Name their folders, or their --outdir.",
      .example = "training-runs/00000-faces training-runs/00001-faces --dest=faces.html",
      .flags = {{"dest", Flag::Path{"FILE"},
                 "The page (default: a single run's own report.html, or else comparison.html)"}},
      .operands = "RUN..."};
}

// The folder itself, or the run folders in it.
std::vector<fs::path> runs_at(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> runs{fs::directory_iterator(folder, error), fs::directory_iterator()};
  if (error)
    rethrow_as(io::ReadError(folder, error), "Cannot open the folder {}: {}.", folder.string(),
               error.message());
  if (job::is_run_folder(folder)) return {folder};
  std::erase_if(runs, [](const fs::path& entry) { return !job::is_run_folder(entry); });
  if (runs.empty()) {
    throw UserError("{} holds no run. Name a folder with a stats.jsonl, or the --outdir of train.",
                    folder.string());
  }
  std::ranges::sort(runs);
  return runs;
}

int report(const Flags& flags, const Operands& named) {
  if (named.empty())
    throw UserError("Name at least one run folder, as in: {} training-runs/00000-faces", invocation());
  std::vector<fs::path> folders;
  for (const std::string& name : named) {
    for (const fs::path& folder : runs_at(name)) {
      const auto is_same = [&](const fs::path& other) { return equivalent(folder, other); };
      if (std::ranges::none_of(folders, is_same)) folders.push_back(folder);
    }
  }
  if (folders.size() > kMaxRuns) {
    throw UserError("A page compares up to {} runs, and these are {}. Name fewer.", kMaxRuns, folders.size());
  }
  const fs::path dest = flags.find<std::string>("dest").value_or(
      folders.size() == 1 ? folders.front() / job::kReportName : "comparison.html");
  if (dest.extension() != ".html" && dest.extension() != ".htm") {
    throw UserError("--dest must name an .html file, and {} is none.", dest.string());
  }

  std::vector<job::RunHistory> runs;
  std::ranges::transform(folders, std::back_inserter(runs), job::read_history);
  io::make_folders(dest.parent_path());
  job::write_page(dest, runs);
  std::cout << "Wrote " << dest.string() << "\n";
  return 0;
}

}  // namespace
}  // namespace topgan::tools

int main(int argc, char** argv) {
  return topgan::tools::run_command(topgan::tools::report_command(), argc, argv, topgan::tools::report);
}
