#include "base/invocation.h"
#include "tools/cli/command.h"
#include "training/job.h"
#include "training/options/train_flags.h"

int main(int argc, char** argv) {
  namespace tools = topgan::tools;
  namespace training = topgan::training;
  training::enable_workers();
  const tools::Command command{
      .name = "train",
      .summary = "Trains StyleGAN2-ADA, with top-k if asked. Without flags, runs a demo.",
      .example = "--data=faces.zip --outdir=runs --gpus=2 --topk=0.97 --auto-resume",
      .flags = training::train_flags()};
  return tools::run_command(command, argc, argv, [&](const topgan::Flags& flags) {
    return training::run_job(flags, topgan::absolute_invocation()).status;
  });
}
