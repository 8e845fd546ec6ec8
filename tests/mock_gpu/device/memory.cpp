#include "tests/mock_gpu/device/memory.h"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <map>

#include "tests/mock_gpu/device/cards.h"
#include "tests/mock_gpu/device/races.h"
#include "tests/mock_gpu/device/report.h"

namespace topgan::mock {
namespace {

constexpr size_t kPage = size_t{2} << 20;

struct Range {
  size_t bytes;
  uint64_t serial;
};
using Ranges = std::map<uintptr_t, Range>;

const Range* around(const Ranges& ranges, const void* address, size_t bytes) {
  auto found = ranges.upper_bound(number_of(address));
  if (found == ranges.begin()) return nullptr;
  --found;
  return number_of(address) + bytes <= found->first + found->second.bytes ? &found->second : nullptr;
}

void on_segmentation_fault(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  if (is_on_device(fault->si_addr)) violation("the host reads or writes device memory");
}

struct Memory {
  Memory() {
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    if (mmap(address_of(kBase), kSpan, PROT_NONE, kFlags, -1, 0) == MAP_FAILED ||
        mmap(address_of(kBase + kSpan), kSpan, PROT_READ | PROT_WRITE, kFlags, -1, 0) == MAP_FAILED) {
      violation("the mock can't reserve its addresses. It needs `ulimit -v unlimited`, and overcommit");
    }
    struct sigaction action = {};
    action.sa_sigaction = on_segmentation_fault;
    action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
    sigaction(SIGSEGV, &action, nullptr);
  }

  void change(int64_t more_tensor_bytes, int64_t more_reserved_bytes) {
    count_memory(tensor_bytes += more_tensor_bytes, reserved_bytes += more_reserved_bytes);
  }

  Ranges segments, blocks, pinned;
  uintptr_t next_address = kBase;
  uint64_t serial = 0;
  int64_t tensor_bytes = 0, reserved_bytes = 0;
};

std::atomic<size_t>& limit() {
  static std::atomic<size_t> bytes = setting("VALUE_LIMIT", -1, 0);
  return bytes;
}

}  // namespace

size_t value_limit() { return limit(); }
size_t exchange_value_limit(size_t bytes) {
  has_lost_values = false;
  return limit().exchange(bytes);
}

size_t free_memory() {
  const Lock lock = lock_device();
  const int64_t at_start = setting("FREE_MIB", total_memory(current_device) >> 20, current_device) << 20;
  return at_start - global<Memory>().reserved_bytes;
}

bool take_memory(size_t bytes) {
  const Lock lock = lock_device();
  if (bytes > free_memory()) return false;
  global<Memory>().change(0, bytes);
  return true;
}

void give_back_memory(size_t bytes) {
  const Lock lock = lock_device();
  global<Memory>().change(0, -bytes);
}

// Addresses are used again only when all are used up, so that a stale one shows.
void* reserve_segment(size_t bytes) {
  const Lock lock = lock_device();
  auto& memory = global<Memory>();
  uintptr_t address = memory.next_address + bytes < kBase + kSpan ? memory.next_address : kBase;
  const auto after = [](uintptr_t start, size_t length) { return start + (length / kPage + 2) * kPage; };
  for (const auto& [start, other] : memory.segments) {
    if (start < after(address, bytes)) address = std::max(address, after(start, other.bytes));
  }
  if (address + bytes >= kBase + kSpan) violation("the mock has run out of addresses");
  memory.next_address = after(address, bytes);
  memory.segments[address] = {bytes};
  forget_uses(address_of(address), bytes);
  return address_of(address);
}

size_t release_segment(void* address) {
  const Lock lock = lock_device();
  const auto segment = global<Memory>().segments.extract(number_of(address));
  if (segment.empty()) violation("memory is freed that was not allocated");
  madvise(bytes_of(address), segment.mapped().bytes, MADV_DONTNEED);
  return segment.mapped().bytes;
}

bool is_in_segment(const void* address, size_t bytes) {
  const Lock lock = lock_device();
  return around(global<Memory>().segments, address, bytes) != nullptr;
}

void add_block(const void* address, size_t bytes) {
  const Lock lock = lock_device();
  auto& memory = global<Memory>();
  memory.blocks[number_of(address)] = {bytes, ++memory.serial};
  memory.change(bytes, 0);
}

void remove_block(const void* address) {
  const Lock lock = lock_device();
  if (const auto block = global<Memory>().blocks.extract(number_of(address)))
    global<Memory>().change(-block.mapped().bytes, 0);
}

uint64_t block_around(const void* address, size_t bytes) {
  const Lock lock = lock_device();
  const Range* block = around(global<Memory>().blocks, address, bytes);
  return block != nullptr ? block->serial : 0;
}

uint64_t newest_block() {
  const Lock lock = lock_device();
  return global<Memory>().serial;
}

void pin(const void* address, size_t bytes) {
  const Lock lock = lock_device();
  global<Memory>().pinned[number_of(address)] = {bytes};
}

void unpin(const void* address) {
  const Lock lock = lock_device();
  global<Memory>().pinned.erase(number_of(address));
}

bool is_pinned(const void* address) {
  const Lock lock = lock_device();
  return around(global<Memory>().pinned, address, 1) != nullptr;
}

}  // namespace topgan::mock

extern "C" const topgan::bench::MockGpu kMockGpu = {topgan::mock::take_activity,
                                                    topgan::mock::exchange_value_limit};
