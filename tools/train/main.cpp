#include <sys/prctl.h>

#include <csignal>

#include "base/invocation.h"
#include "io/files.h"
#include "job/job.h"
#include "job/options/flag_table.h"
#include "tools/cli/command.h"

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  namespace job = topgan::job;
  job::enable_workers();
  // A notebook's kernel may die, and its run would go on unseen, holding the GPUs.
  if (std::getenv("TOPGAN_STOP_WITH_PARENT") != nullptr) prctl(PR_SET_PDEATHSIG, SIGTERM);
  const tools::Command command{
      .name = "train",
      .summary = "Trains StyleGAN2-ADA, with top-k if asked. Without flags, runs a demo.",
      .example = "--data=faces.zip --outdir=runs --gpus=2 --auto-resume",
      .flags = job::train_flags()};
  return tools::run_command(command, argc, argv, [&](const topgan::Flags& flags) {
    const auto [status, folder] = job::run_job(flags, topgan::absolute_invocation());
    // For the program that started this one.
    if (const char* file = std::getenv("TOPGAN_FOLDER_FILE"); file != nullptr && !folder.empty())
      topgan::io::write_file(file, absolute(folder).string());
    return status;
  });
}
