// The FIR for taps and factors that are known when compiling. A thread makes a tile of outputs for one pack
// of channels, with no loop: it filters each input row once, and shares that among the tile's
// rows.
#pragma once

#include "ops/cuda/launch.cuh"

namespace topgan::ops::TOPGAN_BACKEND {

using cuda_geometry::kTileRows;

// In the kernel's own types, since most cards are slow with doubles and with 64-bit integers.
template <class Real>
struct FirTiling {
  struct Axis {
    int inputs, outputs, pad, shift;
    Real taps[kMaxTaps];

    Axis(const FirAxis& axis, int64_t input_count, int64_t output_count)
        : inputs(static_cast<int>(input_count)),
          outputs(static_cast<int>(output_count)),
          pad(axis.pad),
          shift(cuda_geometry::tile_shift(axis)) {
      for (int j = 0; j < kMaxTaps; ++j) taps[j] = static_cast<Real>(axis.taps[j]);
    }
  };

  Axis vertical, horizontal;
  BlockShape shape;
  int channels;
  unsigned tiles_across, chunks;
  const void* x;
  void* y;

  explicit FirTiling(const Upfirdn2d& args)
      : vertical(args.vertical, args.in.height, args.out.height),
        horizontal(args.horizontal, args.in.width, args.out.width),
        shape(args.type, args.channels),
        channels(static_cast<int>(args.channels)),
        tiles_across(static_cast<unsigned>(cuda_geometry::fir_tiles(args).width)),
        chunks(static_cast<unsigned>(cuda_geometry::fir_chunks(args))),
        x(args.x),
        y(args.y) {
    check_sample_size(max(args.in.height * args.in.width, args.out.height * args.out.width) * args.channels);
  }

  dim3 grid(int64_t samples) const { return blocks(samples * chunks, shape.channel_groups); }
};

// The compiler would put off a sum until the test of whether it is stored, and run out of registers for its
// terms.
template <class Real>
__device__ void compute_now([[maybe_unused]] Real& value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) asm volatile("" : "+f"(value));
#endif
}

// `index`, by way of an instruction that waits for `value`. For the same reason, the assembler must not
// gather the loads of many rows. It can't know that `size` is positive.
template <class Real>
__device__ int only_after([[maybe_unused]] Real value, int index, [[maybe_unused]] int size) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<Real, float>) return index | (__float_as_int(value) & (size >> 31));
#endif
  return index;
}

template <class T, int kWidth, int kTaps, int kUp, int kDown>
class FirTile {
 public:
  using Real = RealOf<T>;
  using Values = Real[kWidth];

  __device__ explicit FirTile(const FirTiling<Real>& tiling)
      : place(tiling.shape), sample(blockIdx.x / tiling.chunks), tiling_(tiling) {
    const unsigned tile = (blockIdx.x - sample * tiling.chunks) * place.rows + place.row;
    const unsigned tile_row = tile / tiling.tiles_across;
    top_ = static_cast<int>(tile_row) * kTileRows - tiling.vertical.shift;
    left_ = static_cast<int>(tile - tile_row * tiling.tiles_across) * kTileColumns - tiling.horizontal.shift;
  }

  __device__ bool has_work() const {
    return place.channel < tiling_.channels && top_ < tiling_.vertical.outputs;
  }

  // This thread's first channel at the first pixel of its sample, in an image like y.
  template <class Stored>
  __device__ Stored* in_output(Stored* image) const {
    return image + origin(tiling_.vertical.outputs, tiling_.horizontal.outputs);
  }

  // Filters prepare(channel of the pack, input), and calls finish(pixel of the sample, values) for each
  // output.
  template <class Prepare, class Finish>
  __device__ void run(const Prepare& prepare, const Finish& finish) const {
#pragma unroll 1
    for (int row = 0; row < kTileRows; row += kRowsAtOnce) run_rows(top_ + row, prepare, finish);
  }

  const BlockPosition<kWidth> place;
  const unsigned sample;

 private:
  TOPGAN_INLINE static constexpr int inputs_for(int outputs) {
    return ((outputs - 1) * kDown + kTaps - 1) / kUp + 1;
  }
  TOPGAN_INLINE static constexpr int tap(int input, int output) { return input * kUp - output * kDown; }
  TOPGAN_INLINE static constexpr bool meets(int input, int output) {
    return tap(input, output) >= 0 && tap(input, output) < kTaps;
  }
  static constexpr int kTileColumns = cuda_geometry::tile_columns(kTaps, kDown);
  static constexpr int kColumns = ((kTileColumns - 1) * kDown + kTaps - 1) / kUp + 1;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  // These cards round to bf16 in software, which would take more registers than there are.
  static constexpr int kRowsAtOnce = std::is_same_v<T, __nv_bfloat16> ? 2 : kTileRows;
#else
  static constexpr int kRowsAtOnce = kTileRows;
#endif
  using Row = Pack<T, kWidth>[kColumns];

  template <class Prepare, class Finish>
  __device__ void run_rows(int top, const Prepare& prepare, const Finish& finish) const {
    const auto& vertical = tiling_.vertical;
    const auto& horizontal = tiling_.horizontal;
    const int first_row = (top * kDown - vertical.pad) / kUp;
    const int first_column = (left_ * kDown - horizontal.pad) / kUp;
    const T* image = static_cast<const T*>(tiling_.x) + origin(vertical.inputs, horizontal.inputs);

    // A pixel beyond the image is read from its edge, and meets a tap of zero.
    const T* columns[kColumns];
    Real across[kTileColumns][kColumns];
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      const int column = clamp(first_column + j, 0, horizontal.inputs - 1);
      columns[j] = advanced(image, column, tiling_.channels);
#pragma unroll
      for (int output = 0; output < kTileColumns; ++output) {
        if (meets(j, output))
          across[output][j] = column == first_column + j ? horizontal.taps[tap(j, output)] : 0;
      }
    }

    // Each row is loaded a turn early, since the compiler may not move a load ahead of a store.
    const auto row_at = [&](int j) { return clamp(first_row + j, 0, vertical.inputs - 1); };
    const auto load_row = [&](int j, Row& packs, Real after) {
      const int row = only_after(after, row_at(j), vertical.inputs);
#pragma unroll
      for (int column = 0; column < kColumns; ++column)
        packs[column] =
            Pack<T, kWidth>::load(advanced(columns[column], row, horizontal.inputs * tiling_.channels));
    };
    Row packs[2];
    load_row(0, packs[0], 0);
    Values filtered[kTileColumns] = {};
    Values sums[kRowsAtOnce][kTileColumns];
#pragma unroll
    for (int j = 0; j < inputs_for(kRowsAtOnce); ++j) {
      if (j + 1 < inputs_for(kRowsAtOnce))
        load_row(j + 1, packs[(j + 1) % 2], filtered[kTileColumns - 1][kWidth - 1]);
      filter_row(packs[j % 2], across, prepare, filtered);
#pragma unroll
      for (int output = 0; output < kRowsAtOnce; ++output) {
        if (!meets(j, output)) continue;
        const Real factor = row_at(j) == first_row + j ? vertical.taps[tap(j, output)] : 0;
#pragma unroll
        for (int column = 0; column < kTileColumns; ++column) {
          accumulate(sums[output][column], filtered[column], factor, meets(j - 1, output));
          if (!meets(j + 1, output))
            finish_if_inside(top + output, left_ + column, sums[output][column], finish);
        }
      }
    }
  }

  __device__ int64_t origin(int height, int width) const {
    return int64_t{sample} * static_cast<unsigned>(height * width * tiling_.channels) + place.channel;
  }

  __device__ static void accumulate(Values& sums, const Values& values, Real factor, bool has_begun) {
    for (int i = 0; i < kWidth; ++i) {
      sums[i] = has_begun ? sums[i] + values[i] * factor : values[i] * factor;
      compute_now(sums[i]);
    }
  }

  template <class Prepare>
  __device__ static void filter_row(const Row& packs, const Real (&across)[kTileColumns][kColumns],
                                    const Prepare& prepare, Values (&filtered)[kTileColumns]) {
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      Values values;
      for (int i = 0; i < kWidth; ++i) values[i] = prepare(i, packs[j].get(i));
#pragma unroll
      for (int output = 0; output < kTileColumns; ++output) {
        if (meets(j, output)) accumulate(filtered[output], values, across[output][j], meets(j - 1, output));
      }
    }
  }

  template <class Finish>
  __device__ void finish_if_inside(int row, int column, const Values& values, const Finish& finish) const {
    const int width = tiling_.horizontal.outputs;
    const bool begun = kUp == 1 || (row >= 0 && column >= 0);
    if (begun && row < tiling_.vertical.outputs && column < width) finish(row * width + column, values);
  }

  const FirTiling<Real>& tiling_;
  int top_, left_;
};

}  // namespace topgan::ops::TOPGAN_BACKEND
