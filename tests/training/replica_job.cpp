// replica_job FOLDER PROCESSES BATCH BATCH_GPU MBSTD_GROUP SELECTION SIZE CHANNELS RECIPE [DINOV2] trains the
// small networks in float64 on real processes. Each writes all its state, as JSON, to FOLDER/RANK.
#include <nlohmann/json.hpp>

#include <fstream>

#include "launch/job.h"
#include "networks/pretrained/dinov2.h"
#include "ops/device.h"
#include "tests/training/small_run.h"

namespace {

using namespace topgan;  // NOLINT(google-build-using-namespace)

constexpr int64_t kSmallBucketBytes = 2048;  // Several buckets for each of the small networks.

int train_replica(const launch::Worker& worker) {
  ops::tune_process(worker.threads);
  const std::vector<std::string> arguments = nlohmann::json::parse(worker.payload);
  training::Hyperparameters hparams = testing::small_hyperparameters(
      std::stoi(arguments.at(3)), std::stoi(arguments.at(4)), std::stoi(arguments.at(5)));
  hparams.topk.selection = static_cast<training::TopkSelection>(std::stoi(arguments.at(6)));
  ImageSpec& image = hparams.architecture.image;
  image = ImageSpec{parse_image_size(arguments.at(7)).value(), std::stoi(arguments.at(8)), image.label_dim};
  if (arguments.at(9) == "relativistic") hparams = testing::made_relativistic(hparams);
  if (arguments.at(9) == "stylegan3") hparams = testing::made_stylegan3(hparams);
  if (arguments.at(9) == "thrifty") hparams = testing::made_thrifty(hparams);
  hparams.is_vision_aided = arguments.size() > 10;
  const auto backbone = hparams.is_vision_aided
                            ? std::make_shared<const networks::Dinov2>(arguments[10], worker.device)
                            : nullptr;
  training::Trainer trainer(hparams, {worker.device, at::kDouble}, worker.communicator,
                            testing::small_labels(), backbone, kSmallBucketBytes);
  training::LoopContext& context = testing::prepare_context(trainer, hparams);
  const auto values = [&] {
    nlohmann::json all;
    for (const auto& [name, tensor] : trainer.state_dict().tensors) {
      const at::Tensor flat = tensor.flatten().cpu().contiguous();
      all[name] = std::span(flat.const_data_ptr<double>(), flat.numel());
    }
    return all;
  };
  const nlohmann::json initial = values();
  while (context.iteration < 5) {
    trainer.iterate(testing::small_reals(hparams, worker.communicator, context.iteration, worker.device));
  }
  std::ofstream(arguments.at(1) + "/" + std::to_string(worker.communicator.rank()))
      << nlohmann::json{{"initial", initial}, {"final", values()}, {"context", context}};
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  launch::enable_workers(train_replica);
  const std::vector<std::string> arguments(argv, argv + argc);
  return launch::run_job(
      {.placement = launch::place({.gpus = std::stoi(arguments.at(2)), .threads = 1, .may_share_gpus = true}),
       .prepare = [&](bool) { return nlohmann::json(arguments).dump(); }});
}
