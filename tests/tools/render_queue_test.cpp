#include "tools/explore/render_queue.h"

#include <gmock/gmock.h>

#include "tests/support/process.h"

namespace topgan::tools {
namespace {

TEST(RenderQueue, DropsAllButTheNewestOfAChannelAndServesItFirst) {
  RenderQueue queue;
  std::vector<int64_t> drawn;
  const auto ask = [&](const Ticket& ticket) {
    return std::async(std::launch::async,
                      [&, ticket] { return queue.run(ticket, [&] { drawn.push_back(ticket.serial); }); });
  };
  const auto count_answered = [](const auto& requests) {
    return std::ranges::count_if(requests, [](const auto& request) {
      return request.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
  };
  // Once a channel's stale requests have come back, its newest one is waiting.
  std::vector<std::future<bool>> requests;
  for (const int64_t serial : {101, 102}) requests.push_back(ask({"sheet", serial, true}));
  testing::wait_until([&] { return count_answered(requests) == 1; });
  for (const int64_t serial : {1, 5, 2, 4, 3}) requests.push_back(ask({"picture", serial}));
  testing::wait_until([&] { return count_answered(requests) == 5; });

  queue.serve([&] { return drawn.size() == 2; });
  EXPECT_THAT(drawn, ::testing::ElementsAre(5, 102));
  EXPECT_EQ(std::ranges::count_if(requests, [](auto& request) { return request.get(); }), 2);
  EXPECT_FALSE(queue.run({}, [] {})) << "nothing serves it any more";
}

}  // namespace
}  // namespace topgan::tools
