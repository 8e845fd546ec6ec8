// The mock must count and catch what the other tests trust it to.
#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include "ops/device.h"
#include "tests/mock_gpu/on_mock.h"

namespace topgan::testing {
namespace {

int64_t waits_in(const std::function<void()>& work) {
  take_activity();
  work();
  return total(take_activity().waits);
}

TEST(MockGpu, KeepsValuesViewsAndLayouts) {
  const at::Tensor host = at::randn({2, 3, 4, 5}).contiguous(at::MemoryFormat::ChannelsLast);
  const at::Tensor x = host.to(kGpu);
  x.view_as(x)[1].mul_(2);
  at::Tensor grown = at::empty({0}, x.options());
  at::tanh_out(grown, x);

  host[1].mul_(2);
  EXPECT_TRUE(grown.is_contiguous(at::MemoryFormat::ChannelsLast));
  EXPECT_TRUE(grown.cpu().equal(host.tanh()));
  EXPECT_TRUE(at::empty_like(x).cpu().isnan().all().item<bool>());
  EXPECT_THROW(x + host, c10::Error);
}

TEST(MockGpu, CountsEachWaitOfTheHost) {
  const at::Tensor x = at::ones({3}, kGpu);
  EXPECT_EQ(waits_in([&] { x.sum().item(); }), 1);
  EXPECT_EQ(waits_in([&] { x.cpu(); }), 1);
  EXPECT_GE(waits_in([&] { x.index({x > 0}); }), 1);
  EXPECT_GE(waits_in([&] { x.nonzero(); }), 1);
  EXPECT_EQ(waits_in([&] { at::tensor({1.0, 2.0}, x.options()); }), 1);
  EXPECT_EQ(waits_in([&] { x.index({x.to(at::kLong)}).add_(1).fill_(2); }), 0);

  const at::Tensor leaf = x.clone().requires_grad_();
  leaf.register_hook([](const at::Tensor& gradient) { gradient.sum().item(); });
  EXPECT_EQ(waits_in([&] { torch::autograd::backward({leaf.square().sum()}); }), 1);
}

TEST(MockGpu, CountsLaunchesBytesFlopsAndPeakMemory) {
  const at::Tensor x = at::ones({4, 8}, kGpu);
  const at::Tensor image = at::ones({2, 3, 5, 5}, kGpu);
  const at::Tensor weight = at::ones({4, 3, 3, 3}, kGpu);
  ops::allow_tf32(false);
  x.mm(x.t());  // cuBLAS takes its workspace.
  take_activity();
  const int64_t resting = take_activity().peak_bytes;
  x.mm(x.t());
  x.add_(x[0].clone().expand({4, 8}));
  at::conv2d(image, weight);

  const Activity activity = take_activity();
  EXPECT_EQ(
      activity.launches,
      (Activity::Counts{{"aten::mm", 1}, {"aten::copy_", 1}, {"aten::add_", 1}, {"aten::convolution", 1}}));
  EXPECT_EQ(activity.bytes, (Activity::Counts{{"aten::mm", 4 * (32 + 32 + 16)},
                                              {"aten::copy_", 4 * (8 + 8)},
                                              {"aten::add_", 4 * (32 + 8 + 32)},
                                              {"aten::convolution", 4 * (150 + 108 + 72)}}));
  EXPECT_EQ(activity.flops, (Activity::Counts{{"float32", 2 * (16 * 8 + 18 * 108)}}));
  EXPECT_EQ(activity.peak_bytes - resting, 4 * 72);
}

// A product with a bias goes to cuBLASLt, and one without to cuBLAS.
TEST(MockGpu, SeesWhichProductsMayRoundToTf32) {
  const at::Tensor x = at::ones({8, 8}, kGpu);
  const auto flops = [&] {
    take_activity();
    x.mm(x);
    at::addmm(x[0], x, x);
    return take_activity().flops;
  };
  ops::allow_tf32(true);
  EXPECT_EQ(flops(), (Activity::Counts{{"tf32", 2048}}));
  {
    const at::NoTF32Guard reaches_only_cublas;
    EXPECT_EQ(flops(), (Activity::Counts{{"tf32", 1024}, {"float32", 1024}}));
  }
  const ops::WithoutTf32 reaches_both;
  EXPECT_EQ(flops(), (Activity::Counts{{"float32", 2048}}));
}

Command planted(const char* kind, const char* version) {
  return {{TOPGAN_TEST_PROGRAMS "/planted_fault", kind, version}};
}

TEST(MockGpu, LetsAnAllReduceReturnBeforeTheOtherRankArrives) {
  EXPECT_TRUE(ended(run(on_mock(planted("late_rank", "sound"))), 0));
}

struct Fault {
  const char* kind;
  const char* finding;
};

class PlantedFaultsSlow : public ::testing::TestWithParam<Fault> {};

TEST_P(PlantedFaultsSlow, AreCaughtEvenIfAScriptIgnoresTheStatus) {
  const auto [kind, finding] = GetParam();
  EXPECT_TRUE(ended(run(on_mock(planted(kind, "sound"))), 0));
  Command ignoring = planted(kind, "faulty");
  ignoring.arguments.insert(ignoring.arguments.begin(), {"sh", "-c", R"("$@"; true)", "sh"});
  const Outcome outcome = run(on_mock(ignoring));
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.output, ::testing::ContainsRegex(std::string("VIOLATION ") + finding));
}

INSTANTIATE_TEST_SUITE_P(
    MockGpu, PlantedFaultsSlow,
    ::testing::Values(Fault{"event_wait", "race: aten::sum reads .* aten::add_ writes"},
                      Fault{"record_stream", "race: aten::[a-z_]+ writes .* aten::sum reads"},
                      Fault{"nccl_wait", "race: aten::mul_? reads .* ncclAllReduce writes"},
                      Fault{"pinned_buffer", "race: the host changed pinned memory"},
                      Fault{"device_guard", "a process on device 1 opens a context on device 0"},
                      Fault{"host_read", "the host reads or writes device memory"},
                      Fault{"item_in_capture", "during a capture"},
                      Fault{"collectives", "NCCL: an all-reduce of [23] floats meets"}),
    [](const auto& tested) { return std::string(tested.param.kind); });

}  // namespace
}  // namespace topgan::testing
