// planted_fault KIND sound|faulty does a little work on two GPUs, either correctly or with one mistake.
#include <ATen/cuda/CUDAEvent.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include <map>
#include <thread>

#include "launch/job.h"

namespace topgan {
namespace {

struct Scene {
  bool is_sound;
  launch::Communicator& communicator;
  at::Tensor x;
  c10::cuda::CUDAStream side = c10::cuda::getStreamFromPool();

  void let_side_follow() const {
    at::cuda::CUDAEvent event;
    event.record();
    event.block(side);
  }
};

void event_wait(Scene& scene) {
  scene.x.add_(1);
  if (scene.is_sound) scene.let_side_follow();
  const c10::cuda::CUDAStreamGuard guard(scene.side);
  scene.x.sum();
}

void record_stream(Scene& scene) {
  const at::TensorOptions options = scene.x.options();
  at::Tensor short_lived = at::ones({1024}, options);
  scene.let_side_follow();
  {
    const c10::cuda::CUDAStreamGuard guard(scene.side);
    short_lived.sum();
  }
  if (scene.is_sound) short_lived.record_stream(scene.side);
  short_lived.reset();
  at::zeros({1024}, options);
}

void nccl_wait(Scene& scene) {
  const auto wait = scene.communicator.all_reduce_async(scene.x);
  if (scene.is_sound) wait();
  scene.x.mul_(2);
}

void pinned_buffer(Scene& scene) {
  const at::Tensor pinned = at::ones(scene.x.sizes(), at::TensorOptions().pinned_memory(true));
  scene.x.copy_(pinned, /*non_blocking=*/true);
  if (scene.is_sound) c10::cuda::device_synchronize();
  pinned.fill_(2);
}

void device_guard(Scene& scene) {
  std::thread([&] {
    const c10::OptionalDeviceGuard guard(scene.is_sound ? std::optional(scene.x.device()) : std::nullopt);
    at::ones({1}, at::kCUDA);
  }).join();
}

void host_read(Scene& scene) {
  const at::Tensor source = scene.is_sound ? scene.x.cpu() : scene.x;
  std::cout << *source.const_data_ptr<float>() << "\n";
}

void item_in_capture(Scene& scene) {
  scene.let_side_follow();
  const c10::cuda::CUDAStreamGuard guard(scene.side);
  at::cuda::CUDAGraph graph;
  graph.capture_begin(at::cuda::graph_pool_handle(), cudaStreamCaptureModeThreadLocal);
  const at::Tensor sum = scene.x.sum();
  if (!scene.is_sound) sum.item();
  graph.capture_end();
  graph.replay();
  TORCH_CHECK(sum.item<int64_t>() == scene.x.numel());
}

void collectives(Scene& scene) {
  scene.communicator.all_reduce(scene.x.narrow(0, 0, scene.is_sound ? 2 : 2 + scene.communicator.rank()));
}

// No fault. The barrier would never end if the first rank's all-reduce kept its host waiting.
void late_rank(Scene& scene) {
  if (scene.communicator.rank() == 1) scene.communicator.barrier();
  scene.communicator.all_reduce(scene.x);
  scene.x.add_(1);
  if (scene.communicator.rank() == 0) scene.communicator.barrier();
  TORCH_CHECK(scene.x[0].item<float>() == 3);
}

int work(const launch::Worker& worker) {
  const std::map<std::string, void (*)(Scene&)> kinds = {
      {"event_wait", event_wait},           {"record_stream", record_stream}, {"nccl_wait", nccl_wait},
      {"pinned_buffer", pinned_buffer},     {"device_guard", device_guard},   {"host_read", host_read},
      {"item_in_capture", item_in_capture}, {"collectives", collectives},     {"late_rank", late_rank}};
  worker.communicator.all_reduce(at::zeros({1}, worker.device));  // Connects.
  Scene scene{worker.payload.ends_with(" sound"), worker.communicator, at::ones({1024}, worker.device)};
  kinds.at(worker.payload.substr(0, worker.payload.find(' ')))(scene);
  c10::cuda::device_synchronize();
  return 0;
}

}  // namespace
}  // namespace topgan

int main(int argc, char** argv) {
  topgan::launch::enable_workers(topgan::work);
  const std::vector<std::string> arguments(argv, argv + argc);
  return topgan::launch::run_job({.placement = topgan::launch::place({.device = "cuda", .gpus = 2}),
                                  .prepare = [&](bool) { return arguments.at(1) + " " + arguments.at(2); }});
}
