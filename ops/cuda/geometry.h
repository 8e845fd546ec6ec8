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

  BlockShape(Type type, int64_t channels, int most_lanes = kMaxLanes) {
    const int64_t packs = channels / pack_width(type, channels);
    while (lanes < min<int64_t>(packs, most_lanes)) lanes *= 2;
    rows = kBlockThreads / lanes;
    channel_groups = ceil_div(packs, lanes);
  }
};

inline constexpr int64_t kEnoughBlocks = 1024;  // To fill a large card.

// For a pointwise call with a filter. The image is cut into bands of rows, which are laid side by side with
// their padding. A block takes a strip of those columns, and strips overlap by what their outputs share.
struct Strips {
  static constexpr int kMostLanes = 8;  // A cache line. More would leave few columns beside the overlap.

  BlockShape shape;
  int padded_width, step;  // Of a band, and from one strip to the next.
  int band_rows;           // Of the outputs. Bands overlap too, so they are as tall as leaves enough blocks.
  int64_t count;

  explicit Strips(const Upfirdn2d& filter) : shape(filter.type, filter.channels, kMostLanes) {
    const int overlap = kBlurTaps - filter.horizontal.down;
    padded_width = static_cast<int>(filter.out.width) * filter.horizontal.down + overlap;
    step = shape.rows - overlap;
    const int64_t blocks_of_single_rows =
        filter.samples * shape.channel_groups * filter.out.height * padded_width / step;
    const int64_t bands =
        ceil_div(filter.out.height, clamp<int64_t>(blocks_of_single_rows / kEnoughBlocks, 8, 64));
    band_rows = static_cast<int>(ceil_div(filter.out.height, bands));
    count = ceil_div(bands * padded_width - overlap, step);
  }
};

// Enough blocks, but each long enough that its sums are small beside its data.
inline PointwiseSplit pointwise_split(const Pointwise& args) {
  if (args.filter.y != nullptr) {
    const Strips strips(args.filter);
    return {strips.count, strips.shape.channel_groups};
  }
  return {clamp<int64_t>(args.pixels / 128, 1, ceil_div(kEnoughBlocks, max<int64_t>(args.samples, 1))),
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
