#include "base/invocation.h"
#include "job/job.h"
#include "job/options/flag_table.h"
#include "tools/cli/command.h"

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  namespace job = topgan::job;
  job::enable_workers();
  const tools::Command command{
      .name = "train",
      .summary = "Trains StyleGAN2-ADA, with top-k if asked. Without flags, runs a demo.",
      .example = "--data=faces.zip --outdir=runs --gpus=2 --topk=0.97 --auto-resume",
      .flags = job::train_flags()};
  return tools::run_command(command, argc, argv, [&](const topgan::Flags& flags) {
    return job::run_job(flags, topgan::absolute_invocation()).status;
  });
}
