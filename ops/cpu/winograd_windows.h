// How the Winograd kernels find their tiles in an image.
#pragma once

#include "ops/cpu/gemm.h"
#include "ops/cpu/parallel.h"

namespace topgan::ops::TOPGAN_BACKEND {

// Walks through the tiles of all samples in order.
struct TileCursor {
  int64_t sample, row, column;

  TOPGAN_INLINE TileCursor(int64_t tile, Extent tiles)
      : sample(tile / tiles.width / tiles.height),
        row(tile / tiles.width % tiles.height),
        column(tile % tiles.width) {}

  TOPGAN_INLINE void advance(Extent tiles, int64_t count = 1) {
    column += count;
    if (column < tiles.width) return;
    column = 0;
    if (++row < tiles.height) return;
    row = 0;
    ++sample;
  }
};

// One of the two images, as overlapping windows of kSize × kSize pixels, kStep apart.
template <class T, int kSizeValue, int kStep>
struct Windows {
  static constexpr int kSize = kSizeValue;
  static constexpr int kOverlap = kSize - kStep;

  T* data;
  Extent extent, padding, tiles;
  int64_t channels;

  struct Window {
    T* pixels[kSize][kSize];
  };

  // Pixels beyond the image point to `outside`.
  TOPGAN_INLINE void find(const TileCursor& tile, int64_t channel, T* outside, Window& window) const {
    const int64_t top = tile.row * kStep - padding.height;
    const int64_t left = tile.column * kStep - padding.width;
    const int64_t first = ((tile.sample * extent.height + top) * extent.width + left) * channels + channel;
    for (int64_t i = 0; i < kSize; ++i) {
      for (int64_t j = 0; j < kSize; ++j)
        window.pixels[i][j] = data + (first + (i * extent.width + j) * channels);
    }
    if (top >= 0 && left >= 0 && top + kSize <= extent.height && left + kSize <= extent.width) return;
    for (int64_t i = 0; i < kSize; ++i) {
      if (top + i < 0 || top + i >= extent.height) {
        for (int64_t j = 0; j < kSize; ++j) window.pixels[i][j] = outside;
      }
      if (left + i < 0 || left + i >= extent.width) {
        for (int64_t j = 0; j < kSize; ++j) window.pixels[j][i] = outside;
      }
    }
  }

  // Lists the cache lines of these tiles' windows.
  TOPGAN_INLINE void list_lines(Range block, Prefetches& lines) const {
    TileCursor tile(block.begin, tiles);
    for (int64_t remaining = block.size(); remaining > 0;) {
      const int64_t count = min(remaining, tiles.width - tile.column);
      const int64_t top = tile.row * kStep - padding.height;
      const int64_t left = tile.column * kStep - padding.width;
      const int64_t begin = max<int64_t>(left, 0);
      const int64_t end = min(left + count * kStep + kOverlap, extent.width);
      for (int64_t row = max<int64_t>(top, 0); row < min(top + kSize, extent.height); ++row) {
        lines.add(data + ((tile.sample * extent.height + row) * extent.width + begin) * channels,
                  (end - begin) * channels * static_cast<int64_t>(sizeof(T)));
      }
      tile.advance(tiles, count);
      remaining -= count;
    }
  }
};

}  // namespace topgan::ops::TOPGAN_BACKEND
