// The memory of the process's card, and pinned memory of the host.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace topgan::mock {

// A device address can't be dereferenced. Its bytes lie kSpan further on.
inline constexpr uintptr_t kBase = uintptr_t{2} << 44, kSpan = uintptr_t{1} << 44;

inline uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }
inline void* address_of(uintptr_t number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr)
}
inline bool is_on_device(const void* address) { return number_of(address) - kBase < kSpan; }
inline char* bytes_of(const void* address) {
  return static_cast<char*>(address_of(number_of(address) + (is_on_device(address) ? kSpan : 0)));
}

// Work on anything larger is checked and counted, but not run.
size_t value_limit();
size_t exchange_value_limit(size_t bytes);
inline bool has_all_values() { return value_limit() == SIZE_MAX; }

// Whether some work has been skipped since the limit was set.
inline std::atomic<bool> has_lost_values = false;

size_t free_memory();
bool take_memory(size_t bytes);  // False if the card has no room.
void give_back_memory(size_t bytes);

// A segment is a range of addresses from the driver.
void* reserve_segment(size_t bytes);
size_t release_segment(void* address);
bool is_in_segment(const void* address, size_t bytes);

// A block is what LibTorch's allocator has handed out for one tensor. Each has a serial number of its own.
void add_block(const void* address, size_t bytes);
void remove_block(const void* address);
uint64_t block_around(const void* address, size_t bytes);  // 0 if none holds them all.
uint64_t newest_block();

void pin(const void* address, size_t bytes);
void unpin(const void* address);
bool is_pinned(const void* address);

}  // namespace topgan::mock
