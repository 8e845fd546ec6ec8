// `train` on broken hardware, which spoils the first element of every summed gradient.
// With TOPGAN_FAULT=nan it turns NaN in all processes; with TOPGAN_FAULT=drift its sign flips in process 1.
#include <ATen/Parallel.h>

#include <cmath>
#include <cstdlib>

#include "launch/job.h"
#include "tools/cli/command.h"
#include "training/run/planner.h"
#include "training/worker.h"

namespace topgan {
namespace {

class FaultyCommunicator : public launch::Communicator {
 public:
  explicit FaultyCommunicator(launch::Communicator& sound) : sound_(sound) {}

  int rank() const override { return sound_.rank(); }
  int size() const override { return sound_.size(); }
  std::vector<int64_t> vote(std::vector<int64_t> answers) override { return sound_.vote(std::move(answers)); }
  std::vector<std::string> all_gather(const std::string& bytes) override { return sound_.all_gather(bytes); }
  std::string broadcast(const std::string& bytes) override { return sound_.broadcast(bytes); }

  std::function<void()> start_sum(const at::Tensor& tensor) override {
    sound_.sum(tensor);
    constexpr int64_t kLargestOtherSum = 1024;
    if (tensor.numel() > kLargestOtherSum) {
      if (fault_ == "nan") tensor.view(-1)[0].fill_(NAN);
      if (fault_ == "drift" && rank() == 1) tensor.view(-1)[0].neg_();
    }
    return [] {};
  }

 private:
  launch::Communicator& sound_;
  std::string fault_ = std::getenv("TOPGAN_FAULT");
};

int train(const Flags& flags) {
  const launch::Placement placement = launch::place({.device = "cpu", .gpus = 2, .threads = 1});
  training::Console console;
  training::Planner planner(flags, flags, placement, "train", console);
  return launch::run_job(
      {.placement = placement, .prepare = [&](bool) { return pack(*planner.prepare(false)); }});
}

int work(const launch::Worker& worker) {
  at::set_num_threads(worker.threads);
  FaultyCommunicator communicator(worker.communicator);
  return training::carry_out(training::unpack_plan(worker.payload), communicator, worker.device);
}

}  // namespace
}  // namespace topgan

int main(int argc, char** argv) {
  topgan::launch::enable_workers(topgan::work);
  return topgan::tools::run_command({.name = "faulty_train", .flags = topgan::training::train_flags()}, argc,
                                    argv, topgan::train);
}
