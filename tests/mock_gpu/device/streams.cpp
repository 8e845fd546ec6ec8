#include "tests/mock_gpu/device/streams.h"

#include <unistd.h>

#include <algorithm>
#include <cfenv>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <memory>
#include <thread>
#include <utility>

#include "tests/mock_gpu/device/cards.h"
#include "tests/mock_gpu/device/graphs.h"
#include "tests/mock_gpu/device/memory.h"
#include "tests/mock_gpu/device/report.h"

namespace topgan::mock {
namespace {

constexpr size_t kLongestQueue = 1024;
constexpr int kQueriesOfLag = 100000;

struct Stream {
  int id;
  Clock clock;                               // After its last task.
  std::deque<std::pair<Clock, Task>> queue;  // Each task with all that must finish before it.
  std::condition_variable_any may_go_on;
  bool has_thread = false;
};

// A copy to or from pinned memory whose end the host has not yet seen.
struct Transfer {
  Clock done;
  char* host;
  std::shared_ptr<std::string> bytes;
  bool is_download;
};

struct Device {
  Device() { streams.emplace_back(0); }

  std::deque<Stream> streams;  // The default one first.
  Clock finished, seen;
  std::multimap<std::condition_variable_any*, const Clock*> sleepers;
  std::vector<Transfer> transfers;
};

thread_local bool submits_work = false;

Stream& stream_of(cudaStream_t handle) {
  open_context();
  const bool is_default = handle == nullptr || handle == cudaStreamLegacy;
  return is_default ? global<Device>().streams.front() : *reinterpret_cast<Stream*>(handle);
}

// The caller holds the lock just once.
void sleep_until_finished(Lock& lock, const Clock& clock) {
  auto& device = global<Device>();
  if (includes(device.finished, clock)) return;
  std::condition_variable_any wake;
  const auto entry = device.sleepers.emplace(&wake, &clock);
  wake.wait(lock, [&] { return includes(device.finished, clock); });
  device.sleepers.erase(entry);
}

void run(const Task& task) {
  try {
    if (task.run) task.run();
  } catch (const std::exception& error) {
    if (has_all_values()) violation(text(task.name, " failed on the device: ", error.what()));
  }
}

[[noreturn]] void serve(Stream* stream) {
  std::fesetenv(FE_DFL_ENV);  // A card does not flush subnormal numbers, whatever the host does.
  auto& device = global<Device>();
  for (Lock lock = lock_device();;) {
    stream->may_go_on.wait(lock, [&] { return !stream->queue.empty(); });
    auto [before, task] = std::move(stream->queue.front());
    stream->queue.pop_front();
    sleep_until_finished(lock, before);
    lock.unlock();
    run(std::exchange(task, {}));
    lock.lock();
    ++device.finished[stream->id];
    for (const auto& [wake, clock] : device.sleepers) {
      if (includes(device.finished, *clock)) wake->notify_one();
    }
  }
}

Clock all_work() {
  Clock all;
  for (const Stream& stream : global<Device>().streams) join(all, stream.clock);
  return all;
}

// No task may run while static objects are destroyed. The main thread's own objects go before those.
struct FinishBeforeExit {
  ~FinishBeforeExit() {
    if (gettid() != getpid()) return;
    Lock lock = lock_device();
    sleep_until_finished(lock, all_work());
  }
};

void wait_on_host(Lock& lock, const Clock clock, const char* call) {  // NOLINT(performance-unnecessary-*)
  auto& device = global<Device>();
  if (includes(device.seen, clock)) return;
  count(&Activity::waits, current_operator != nullptr ? *current_operator : call);
  sleep_until_finished(lock, clock);
  join(device.seen, clock);
  std::erase_if(device.transfers, [&](const Transfer& transfer) {
    if (!includes(device.seen, transfer.done)) return false;
    if (transfer.is_download) std::ranges::copy(*transfer.bytes, transfer.host);
    if (std::string_view(transfer.host, transfer.bytes->size()) != *transfer.bytes)
      violation("race: the host changed pinned memory while it was being uploaded");
    return true;
  });
}

}  // namespace

cudaStream_t make_stream() {
  const Lock lock = lock_device();
  open_context();
  std::deque<Stream>& streams = global<Device>().streams;
  return reinterpret_cast<cudaStream_t>(&streams.emplace_back(static_cast<int>(streams.size())));
}

void count_launch(cudaStream_t stream, const std::string& name) {
  open_context();
  if (capture_id(stream) != 0) return count_captured_launch();
  count(&Activity::launches, current_operator != nullptr ? *current_operator : name);
}

void submit(cudaStream_t handle, Task task) {
  thread_local const FinishBeforeExit finish;
  submits_work = true;
  Lock lock = lock_device();
  for (const auto& [address, bytes, writes] : task.accesses) {
    if (!is_in_segment(address, bytes))
      violation(text("illegal address: ", task.name, " is not on the card"));
    if (bytes <= value_limit() || task.ignores_value_limit) continue;
    task.run = nullptr;
    has_lost_values = true;
  }
  if (try_to_capture(handle, task)) return;

  Stream& stream = stream_of(handle);
  join(stream.clock, global<Device>().seen);
  Clock before = stream.clock;
  const uint64_t tick = ++stream.clock[stream.id];
  check_order(task, stream.id, stream.clock);
  stream.queue.emplace_back(std::move(before), std::move(task));
  if (!std::exchange(stream.has_thread, true)) std::thread(serve, &stream).detach();
  stream.may_go_on.notify_one();
  // A full queue holds the host up, but tells it nothing.
  if (stream.queue.size() > kLongestQueue)
    sleep_until_finished(lock, {{stream.id, tick - kLongestQueue / 2}});
}

void poison(cudaStream_t stream, const void* address, size_t bytes) {
  if (bytes > value_limit()) return;
  const int filling = has_all_values() ? 0xFF : 0;
  submit(stream, {"an allocation", {}, [=] { std::memset(bytes_of(address), filling, bytes); }});
}

void copy(void* target, const void* source, size_t bytes, cudaStream_t stream) {
  const bool from_host = !is_on_device(source);
  const bool to_host = !is_on_device(target);
  if ((from_host || to_host) && capture_id(stream) != 0)
    violation("during a capture: a copy to or from the host");
  count_launch(stream, "a copy");
  if (bytes == 0 || (is_muted && !to_host)) return;
  if (!from_host && !to_host) {
    return submit(stream, {"a copy", {{source, bytes, false}, {target, bytes, true}}, [=] {
                             std::memmove(bytes_of(target), bytes_of(source), bytes);
                           }});
  }

  char* const host = bytes_of(from_host ? source : target);
  char* const card = bytes_of(from_host ? target : source);
  const auto staged = std::make_shared<std::string>(bytes, '\0');
  if (from_host) {
    std::copy_n(host, bytes, staged->data());
    submit(stream, {"an upload", {{target, bytes, true}}, [=] { std::ranges::copy(*staged, card); }});
  } else {
    submit(stream,
           {"a download", {{source, bytes, false}}, [=] { std::copy_n(card, bytes, staged->data()); }});
    std::memset(host, 0xFF, bytes);  // Until the host has waited for it.
  }
  Lock lock = lock_device();
  const Clock& done = stream_of(stream).clock;
  if (to_host || is_pinned(host)) global<Device>().transfers.push_back({done, host, staged, to_host});
  if (to_host && !is_pinned(host)) wait_on_host(lock, done, "a download");
}

void record(Event& event, cudaStream_t stream) {
  const Lock lock = lock_device();
  if (capture_id(stream) != 0) violation("during a capture: an event, which the mock can't capture");
  event = {event.has_timing, true, 0, stream_of(stream).clock, std::chrono::steady_clock::now()};
}

void wait(cudaStream_t stream, const Event& event) {
  const Lock lock = lock_device();
  if (capture_id(stream) != 0) violation("during a capture: a wait for work outside it");
  join(stream_of(stream).clock, event.clock);
}

// A thread that submits work is told "not ready" for a long time, or races would stay hidden. A watchdog is
// told the truth, which orders nothing.
bool query(Event& event) {
  Lock lock = lock_device();
  check_outside_capture("cudaEventQuery");
  if (!submits_work) return includes(global<Device>().finished, event.clock);
  if (++event.queries > kQueriesOfLag) wait_on_host(lock, event.clock, "cudaEventQuery");
  return host_has_seen(event);
}

bool host_has_seen(const Event& event) {
  const Lock lock = lock_device();
  return includes(global<Device>().seen, event.clock);
}

void synchronize(const Event& event) {
  Lock lock = lock_device();
  check_outside_capture("cudaEventSynchronize");
  wait_on_host(lock, event.clock, "cudaEventSynchronize");
}

void synchronize(cudaStream_t stream) {
  Lock lock = lock_device();
  check_outside_capture("cudaStreamSynchronize");
  wait_on_host(lock, stream_of(stream).clock, "cudaStreamSynchronize");
}

void synchronize_device(const char* call) {
  Lock lock = lock_device();
  open_context();
  check_outside_capture(call);
  wait_on_host(lock, all_work(), call);
}

}  // namespace topgan::mock
