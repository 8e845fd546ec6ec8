#include "tools/explore/render_queue.h"

#include <algorithm>

namespace topgan::tools {
namespace {

constexpr size_t kMostChannels = 256;
constexpr std::chrono::milliseconds kStopInterval{100};

}  // namespace

bool RenderQueue::run(const Ticket& ticket, std::function<void()> work) {
  std::future<void> done;
  {
    const std::scoped_lock lock(mutex_);
    if (is_closed_) return false;
    if (!ticket.channel.empty()) {
      if (newest_serials_.size() >= kMostChannels) newest_serials_.clear();
      int64_t& newest = newest_serials_[ticket.channel];
      if (ticket.serial < newest) return false;
      newest = ticket.serial;
      waiting_.remove_if([&](const Entry& entry) {
        return entry.ticket.channel == ticket.channel && entry.ticket.serial < newest;
      });
    }
    done =
        waiting_.emplace_back(Entry{ticket, std::packaged_task<void()>(std::move(work))}).task.get_future();
  }
  has_work_.notify_one();
  try {
    done.get();
    return true;
  } catch (const std::future_error&) {
    return false;
  }
}

void RenderQueue::serve(const std::function<bool()>& should_stop) {
  std::unique_lock lock(mutex_);
  while (!should_stop()) {
    if (!has_work_.wait_for(lock, kStopInterval, [&] { return !waiting_.empty(); })) continue;
    const auto next =
        std::ranges::min_element(waiting_, {}, [](const Entry& entry) { return entry.ticket.is_background; });
    std::packaged_task<void()> task = std::move(next->task);
    waiting_.erase(next);
    lock.unlock();
    task();
    lock.lock();
  }
  is_closed_ = true;
  waiting_.clear();
}

}  // namespace topgan::tools
