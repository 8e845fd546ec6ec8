// The stand-in must catch each kind of fault that the other tests trust it to catch.
#include "bench/stand_in/stand_in.h"

#include <ATen/ATen.h>
#include <gmock/gmock.h>
#include <torch/csrc/autograd/autograd.h>

#include "ops/device.h"

namespace topgan::testing {
namespace {

using bench::Activity;
using bench::CountingOnly;
using bench::stand_in;
using bench::take_activity;
using bench::total;
int64_t waits_in(const std::function<void()>& work) {
  take_activity();
  work();
  return total(take_activity().waits);
}

TEST(StandIn, KeepsValuesViewsAndLayouts) {
  const at::Tensor host = at::randn({2, 3, 4, 5}).contiguous(at::MemoryFormat::ChannelsLast);
  const at::Tensor x = host.to(stand_in());
  x.view_as(x)[1].mul_(2);
  at::Tensor grown = at::empty({0}, x.options());
  at::tanh_out(grown, x);

  host[1].mul_(2);
  EXPECT_EQ(grown.device(), stand_in());
  EXPECT_TRUE(grown.is_contiguous(at::MemoryFormat::ChannelsLast));
  EXPECT_TRUE(grown.cpu().equal(host.tanh()));
}

TEST(StandIn, RefusesATensorLeftOnTheHost) {
  const at::Tensor x = at::ones({3}, stand_in());
  EXPECT_THROW(x + at::ones({3}), c10::Error);
  EXPECT_THROW(at::cat({x, at::ones({1})}), c10::Error);
  EXPECT_THROW(at::zeros({}).add_(x.sum()), c10::Error);
  EXPECT_EQ((x * at::full({}, 2.0)).sum().item<float>(), 6);
}

TEST(StandIn, CountsEachWaitOfTheHost) {
  const at::Tensor x = at::ones({3}, stand_in());
  EXPECT_EQ(waits_in([&] { x.sum().item(); }), 1);
  EXPECT_EQ(waits_in([&] { x.cpu(); }), 1);
  EXPECT_EQ(waits_in([&] { x.index({x > 0}); }), 1);
  EXPECT_EQ(waits_in([&] { x.nonzero(); }), 1);
  EXPECT_EQ(waits_in([&] { at::tensor({1.0, 2.0}, x.options()); }), 1);
  EXPECT_EQ(waits_in([&] { x.index({x.to(at::kLong)}).add_(1).fill_(2); }), 0);

  const at::Tensor leaf = x.clone().requires_grad_();
  leaf.register_hook([](const at::Tensor& gradient) { gradient.sum().item(); });
  EXPECT_EQ(waits_in([&] { torch::autograd::backward({leaf.square().sum()}); }), 1);
}

TEST(StandIn, CountsOperationsButNoViewsOrAllocations) {
  const at::Tensor x = at::ones({4, 4}, stand_in());
  take_activity();
  at::empty_like(x).copy_(x.t().mm(x).view({2, 8}).view({4, 4})).add_(x[0]);
  EXPECT_EQ(take_activity().operations,
            (Activity::Counts{{"aten::add_", 1}, {"aten::copy_", 1}, {"aten::mm", 1}}));
}

TEST(StandIn, CountsBytesFlopsAndPeakMemory) {
  const at::Tensor x = at::ones({4, 8}, stand_in());
  const at::Tensor image = at::ones({2, 3, 5, 5}, stand_in());
  const at::Tensor weight = at::ones({4, 3, 3, 3}, stand_in());
  ops::allow_tf32(false);
  take_activity();
  const int64_t resting = take_activity().peak_bytes;
  x.mm(x.t());
  x.add_(x[0].clone().expand({4, 8}));
  const CountingOnly counting;
  EXPECT_EQ(at::conv2d(image, weight).sizes(), at::IntArrayRef({2, 4, 3, 3}));

  const Activity activity = take_activity();
  EXPECT_EQ(activity.bytes, (Activity::Counts{{"aten::mm", 4 * (32 + 32 + 16)},
                                              {"aten::copy_", 4 * (8 + 8)},
                                              {"aten::add_", 4 * (32 + 8 + 32)},
                                              {"aten::convolution", 4 * (150 + 108 + 72)}}));
  EXPECT_EQ(activity.flops, (Activity::Counts{{"float32", 2 * (16 * 8 + 18 * 108)}}));
  EXPECT_EQ(activity.peak_bytes - resting, 4 * 72);
}

}  // namespace
}  // namespace topgan::testing
