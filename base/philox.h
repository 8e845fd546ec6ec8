// Philox4x32-10 (Salmon et al. 2011): 128 random bits as a pure function of a key and a counter.
// CPU and CUDA kernels include this header too.
#pragma once

#include <cstdint>

// Always inlined, because the CPU kernels are compiled once per instruction set, and the linker would keep
// just one of the copies.
#ifdef __CUDACC__
#define TOPGAN_INLINE __host__ __device__ __forceinline__
#else
#define TOPGAN_INLINE [[gnu::always_inline]] inline
#endif

namespace topgan {

struct Bits128 {
  uint32_t a, b, c, d;
};

TOPGAN_INLINE Bits128 philox(uint64_t key, Bits128 counter) {
  auto key_low = static_cast<uint32_t>(key);
  auto key_high = static_cast<uint32_t>(key >> 32);
#ifndef __CUDACC__
#pragma GCC unroll 10
#endif
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * counter.a;
    const uint64_t second = uint64_t{0xCD9E8D57} * counter.c;
    counter = {static_cast<uint32_t>(second >> 32) ^ counter.b ^ key_low, static_cast<uint32_t>(second),
               static_cast<uint32_t>(first >> 32) ^ counter.d ^ key_high, static_cast<uint32_t>(first)};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return counter;
}

}  // namespace topgan
