// The FIR for taps and factors that are known when compiling. A thread makes a tile of outputs for one pack
// of channels. It walks down the input's rows, filters each once, and shares that among the tile's rows.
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

// Pixel `first + column` of the sample. The outputs in a tile's row share the work for `first`'s address.
struct OutputPlace {
  int first, column;
  bool inside;  // Whether it is within the image. If not, `first` means nothing.
};

template <class T, int kWidth, int kTaps, int kUp, int kDown>
class FirTile {
 public:
  using Real = RealOf<T>;
  using Bits = typename Pack<T, kWidth>::Bits;

  __device__ explicit FirTile(const FirTiling<Real>& tiling)
      : place(tiling.shape), sample(blockIdx.x / tiling.chunks), tiling_(tiling) {
    const unsigned tile = (blockIdx.x - sample * tiling.chunks) * place.rows + place.row;
    const unsigned tile_row = tile / tiling.tiles_across;
    top_ = static_cast<int>(tile_row) * kTileRows - tiling.vertical.shift;
    left_ = static_cast<int>(tile - tile_row * tiling.tiles_across) * kTileColumns - tiling.horizontal.shift;

    // A pixel beyond the image is read from its edge, and meets a tap of zero.
    const auto& horizontal = tiling.horizontal;
    const int first_column = (left_ * kDown - horizontal.pad) / kUp;
    const int first_read = clamp(first_column, 0, horizontal.inputs - 1);
    image_ = static_cast<const T*>(tiling.x) + origin(tiling.vertical.inputs, horizontal.inputs) +
             first_read * tiling.channels;
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      const int column = clamp(first_column + j, 0, horizontal.inputs - 1);
      columns_[j] = (column - first_read) * tiling.channels * sizeof(T);
#pragma unroll
      for (int output = 0; output < kTileColumns; ++output) {
        if (meets(j, output))
          across_[output][j] = column == first_column + j ? horizontal.taps[tap(j, output)] : 0;
      }
    }
  }

  __device__ bool has_work() const {
    return place.channel < tiling_.channels && top_ < tiling_.vertical.outputs;
  }

  __device__ int64_t element(OutputPlace at) const {
    return origin(tiling_.vertical.outputs, tiling_.horizontal.outputs) +
           (at.first + at.column) * tiling_.channels;
  }

  // Both take an image like y. Outside it, a load gives zeros and a store does nothing.
  __device__ Bits load(const void* image, OutputPlace at) const {
    return at.inside ? Pack<T, kWidth>::load_bits(address(static_cast<const T*>(image), at)) : Bits{};
  }

  __device__ void store(const Pack<T, kWidth>& pack, void* image, OutputPlace at) const {
    pack.store_if(at.inside, address(static_cast<T*>(image), at), 0);
  }

  // Filters the input as `rule` says. A rule has:
  // - `Output`, what it keeps for a pack of outputs, and `begin(place)`, which makes one. It loads what it
  //   needs there, beside the output's last row. A later load would wait alone, behind a store.
  // - `channel(i, after)`, which gives what it needs for the pack's channel i. See only_after.
  // - `finish(channel, i, value, output)`, and then `store(place, output)`.
  template <class Rule>
  __device__ void run(Rule& rule) const {
    Sums sums;
    if constexpr (kUp > 1) {
      filter_rows<0, kInputs, kRowsAtOnce>(top_, sums, rule);
    } else {
      filter_rows<0, kLeadInputs, kLeadAtOnce>(top_, sums, rule);
      // Unrolled, the turns would run out of registers.
      int top = top_;
#pragma unroll 1
      do {
        filter_rows<kLeadInputs, kInputs, kRowsAtOnce>(top, sums, rule);
#pragma unroll
        for (int row = 0; row < kOpenRows; ++row) memcpy(sums[row], sums[row + kTurnRows], sizeof(sums[row]));
        top += kTurnRows;
      } while (top % kTileRows != 0 && top < tiling_.vertical.outputs);
    }
  }

  const BlockPosition<kWidth> place;
  const unsigned sample;

 private:
  TOPGAN_INLINE static constexpr int tap(int input, int output) { return input * kUp - output * kDown; }
  TOPGAN_INLINE static constexpr bool meets(int input, int output) {
    return tap(input, output) >= 0 && tap(input, output) < kTaps;
  }
  static constexpr int kTileColumns = cuda_geometry::tile_columns(kTaps, kDown);
  static constexpr int kColumns = ((kTileColumns - 1) * kDown + kTaps - 1) / kUp + 1;

  // The rows of inputs that a thread loads before it waits for any: as many as the registers hold.
  static constexpr int kRowsAtOnce =
      kWidth == 8 ? 1 : (kWidth == 1 && kUp > 1 && kTaps == kBlurTaps ? kTileRows : 2);

  // A turn finishes kTurnRows of outputs, and leaves kOpenRows begun. The inputs of the lead begin those for
  // the first turn. An upsampling has few inputs, and takes its tile in one turn.
  static constexpr int kTurnRows = kUp > 1 ? kTileRows : max(kRowsAtOnce / kDown, 1);
  static constexpr int kInputs = ((kTurnRows - 1) * kDown + kTaps - 1) / kUp + 1;
  static constexpr int kLeadInputs = kUp > 1 ? 0 : kTaps - kDown;
  static constexpr int kOpenRows = kLeadInputs / kDown;
  using Sums = Real[kTurnRows + kOpenRows][kTileColumns][kWidth];

  // The lead can load more rows at once, into the registers of sums that have not begun.
  static constexpr int kLeadAtOnce = kDown == 1 ? 3 : 2;

  // Adds the rows of inputs from kBegin to kEnd, counted from the first that meets the output row `top`.
  template <int kBegin, int kEnd, int kAtOnce, class Rule>
  __device__ void filter_rows(int top, Sums& sums, Rule& rule) const {
    const auto& vertical = tiling_.vertical;
    const int first_row = (top * kDown - vertical.pad) / kUp;
    Real filtered[kTileColumns] = {};
    const auto row_at = [&](int j) { return clamp(first_row + j, 0, vertical.inputs - 1); };

    Pack<T, kWidth> packs[kEnd][kColumns];
    typename Rule::Output outputs[kTurnRows][kTileColumns];
    const auto load_row = [&](int j) {
      const auto* row = reinterpret_cast<const char*>(
          advanced(image_, only_after(filtered[kTileColumns - 1], row_at(j), vertical.inputs),
                   tiling_.horizontal.inputs * tiling_.channels));
#pragma unroll
      for (int column = 0; column < kColumns; ++column)
        packs[j][column] = Pack<T, kWidth>::load(row + columns_[column]);
      for_completed(
          j, [&](int output, int column) { outputs[output][column] = rule.begin(at(top + output, column)); });
    };
#pragma unroll
    for (int j = kBegin; j < min(kBegin + kAtOnce, kEnd); ++j) load_row(j);

#pragma unroll
    for (int j = kBegin; j < kEnd; ++j) {
      // One channel at a time, from input to output, so that few values are unpacked at once.
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        const auto channel = rule.channel(i, filtered[kTileColumns - 1]);
#pragma unroll
        for (int column = 0; column < kColumns; ++column) {
          const Real value = packs[j][column].get(i);
#pragma unroll
          for (int output = 0; output < kTileColumns; ++output)
            accumulate(filtered[output], value, across_[output][column], column, output);
        }
#pragma unroll
        for (int output = 0; output < kTurnRows + kOpenRows; ++output) {
          if (!meets(j, output)) continue;
          const Real factor = row_at(j) == first_row + j ? vertical.taps[tap(j, output)] : 0;
          for (int column = 0; column < kTileColumns; ++column)
            accumulate(sums[output][column][i], filtered[column], factor, j, output);
        }
        for_completed(j, [&](int output, int column) {
          rule.finish(channel, i, sums[output][column][i], outputs[output][column]);
        });
      }
      for_completed(
          j, [&](int output, int column) { rule.store(at(top + output, column), outputs[output][column]); });
      if (j + kAtOnce < kEnd) load_row(j + kAtOnce);
    }
  }

  __device__ int64_t origin(int height, int width) const {
    return int64_t{sample} * static_cast<unsigned>(height * width * tiling_.channels) + place.channel;
  }

  template <class Stored>
  __device__ Stored* address(Stored* image, OutputPlace at) const {
    Stored* start = image + origin(tiling_.vertical.outputs, tiling_.horizontal.outputs);
    return advanced(start, at.first, tiling_.channels) + at.column * tiling_.channels;
  }

  // Adds an input's part of an output, if it has one.
  __device__ static void accumulate(Real& sum, Real value, const Real& factor, int input, int output) {
    if (!meets(input, output)) return;
    sum = meets(input - 1, output) ? sum + value * factor : value * factor;
    compute_now(sum);
  }

  // Calls body(row of the tile, column of the tile) for the outputs that input row j completes.
  template <class Body>
  __device__ static void for_completed(int j, const Body& body) {
#pragma unroll
    for (int output = 0; output < kTurnRows; ++output) {
#pragma unroll
      for (int column = 0; column < kTileColumns; ++column) {
        if (meets(j, output) && !meets(j + 1, output)) body(output, column);
      }
    }
  }

  // The column is counted from the tile's first.
  __device__ OutputPlace at(int row, int column) const {
    const int width = tiling_.horizontal.outputs;
    const bool begun = kUp == 1 || (row >= 0 && left_ + column >= 0);
    return {static_cast<int>(static_cast<unsigned>(row) * width + left_), column,
            begun && row < tiling_.vertical.outputs && left_ + column < width};
  }

  const FirTiling<Real>& tiling_;
  int top_, left_;
  const T* image_;              // At the first column that is read.
  unsigned columns_[kColumns];  // In bytes from there: half the registers of an address.
  Real across_[kTileColumns][kColumns];
};

}  // namespace topgan::ops::TOPGAN_BACKEND
