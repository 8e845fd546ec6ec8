// How the CUDA kernels divide an image among blocks.
#pragma once

#include "ops/backend/blur_bias_act.h"

namespace topgan::ops::cuda_geometry {

inline constexpr int kBlockThreads = 256;
inline constexpr int kMaxLanes = 16;

// Of the outputs that one thread of the FIR makes.
inline constexpr int kTileRows = 8;
TOPGAN_INLINE constexpr int tile_columns(int taps, int down) {
  if (down == 1) return 2;
  return taps > kBlurTaps ? 1 : 3;  // As many as the registers hold.
}

// How many channels a thread takes: 16 bytes' worth if they divide, or else 1. Only tests use float64.
inline int pack_width(Type type, int64_t channels) {
  const int wide = type == Type::kFloat32 ? 4 : 8;
  return type != Type::kFloat64 && channels % wide == 0 ? wide : 1;
}

// A block is `rows` of `lanes` threads. A row has one place in the image, and each lane a pack of its
// channels.
struct BlockShape {
  int lanes = 1, rows;
  int64_t channel_groups;

  BlockShape(Type type, int64_t channels) {
    const int64_t packs = channels / pack_width(type, channels);
    while (lanes < min<int64_t>(packs, kMaxLanes)) lanes *= 2;
    rows = kBlockThreads / lanes;
    channel_groups = ceil_div(packs, lanes);
  }
};

// Enough blocks to fill a large card, but each long enough that its sums are small beside its data.
inline PointwiseSplit pointwise_split(const Pointwise& args) {
  return {clamp<int64_t>(args.pixels / 128, 1, ceil_div(1024, max<int64_t>(args.samples, 1))),
          BlockShape(args.type, args.channels).channel_groups};
}

// An upsampling's tiles begin one output early if that keeps them all in the same phase.
TOPGAN_INLINE int tile_shift(const FirAxis& axis) { return axis.up == 2 ? axis.pad & 1 : 0; }

inline Extent fir_tiles(const Upfirdn2d& args) {
  return {ceil_div(args.out.height + tile_shift(args.vertical), kTileRows),
          ceil_div(args.out.width + tile_shift(args.horizontal),
                   tile_columns(args.horizontal.size, args.horizontal.down))};
}

// The blocks that one sample and one group of channels take.
inline int64_t fir_chunks(const Upfirdn2d& args) {
  const Extent tiles = fir_tiles(args);
  return ceil_div(tiles.height * tiles.width, BlockShape(args.type, args.channels).rows);
}

}  // namespace topgan::ops::cuda_geometry
