// A thread walks down one column of a band. It computes the formula once for each pixel, filters along the
// column in its registers, and along the row through shared memory.
#include "ops/cuda/fir_tile.cuh"
#include "ops/cuda/formula_thread.cuh"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

template <class Real>
struct StripLaunch {
  PointwiseLaunch<Real> formula;
  cuda_geometry::Strips strips;
  typename FirTiling<Real>::Axis vertical, horizontal;
};

template <class T, int kWidth, class Rule, int kDown>
class ColumnWalk {
 public:
  using Real = RealOf<T>;

  __device__ explicit ColumnWalk(const StripLaunch<Real>& launched)
      : launched_(launched), thread_(launched.formula) {
    const auto& [formula, strips, vertical, horizontal] = launched;
    const BlockPosition<kWidth>& place = thread_.place;
    const unsigned along = blockIdx.z * strips.step + place.row;
    const auto band = static_cast<int>(along / strips.padded_width);
    const int padded_column = static_cast<int>(along) - band * strips.padded_width;
    column_ = padded_column - horizontal.pad;
    first_output_row_ = band * strips.band_rows;
    top_ = first_output_row_ * kDown - vertical.pad;
    has_input_ = thread_.has_channels() && column_ >= 0 && column_ < horizontal.inputs;
    owns_column_ = blockIdx.z == 0 || place.row >= kOverlap;
    has_output_ = thread_.has_channels() && padded_column % kDown == 0 &&
                  padded_column / kDown < horizontal.outputs && place.row + kBlurTaps <= place.rows;
    const int64_t output_row = int64_t{blockIdx.x} * vertical.outputs + first_output_row_;
    output_ = (output_row * horizontal.outputs + padded_column / kDown) * formula.channels + place.channel;
  }

  // The next turn's rows are on their way during the barriers. Loads that began at different times would wait
  // for each other.
  __device__ void run() {
    __shared__ Row filtered[kRowsAtOnce / kDown];
    const int rows = launched_.strips.band_rows * kDown + kOverlap;
    typename Thread::Inputs inputs[kRowsAtOnce];
    const auto load_from = [&](int first) {
#pragma unroll
      for (int i = 0; i < kRowsAtOnce; ++i)
        inputs[i] = thread_.load(pixel_at(first + i), first + i < rows && has_input(first + i));
    };
    load_from(0);
#pragma unroll 1
    for (int first = 0; first < rows; first += kRowsAtOnce) {
#pragma unroll
      for (int i = 0; i < kRowsAtOnce; ++i) {
        if (first + i >= rows) break;
        filter_down(first + i, i % kDown, inputs[i]);
        if (Rule::kSums > 0 && i == (kOverlap - 1) % kRowsAtOnce && !owns_row(first + i))
          thread_.forget_sums();
        if (i % kDown == kDown - 1) share(filtered[i / kDown]);
      }
      load_from(first + kRowsAtOnce);
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kRowsAtOnce / kDown; ++i)
        filter_across(first / kDown + i - kOverlap / kDown, filtered[i]);
      __syncthreads();
    }
    if (!owns_column_) thread_.forget_sums();
    thread_.write_sums();
  }

 private:
  // The rows and columns that a band or a strip computes again. The one before it stores and sums them.
  static constexpr int kOverlap = kBlurTaps - kDown;
  static constexpr int kRowsAtOnce = Rule::kSums > 0 ? 2 : 4;
  using Thread = FormulaThread<T, kWidth, Rule, (kWidth > 1 && Rule::kSums > 0)>;

  // In pieces of 16 bytes, which lie in different banks.
  static constexpr int kPiece = min(kWidth, 4);
  struct alignas(kPiece * sizeof(Real)) Piece {
    Real at[kPiece];
  };
  using Row = Piece[kWidth / kPiece][kBlockThreads];

  __device__ bool has_input(int row) const {
    return has_input_ && top_ + row >= 0 && top_ + row < launched_.vertical.inputs;
  }
  __device__ bool owns_row(int row) const { return row >= kOverlap || first_output_row_ == 0; }
  __device__ int pixel_at(int row) const {
    return static_cast<int>(static_cast<unsigned>(top_ + row) * launched_.horizontal.inputs + column_);
  }

  __device__ void filter_down(int row, int phase, const typename Thread::Inputs& inputs) {
    Real taps[kBlurTaps];
    for (int j = 0; j < kBlurTaps; ++j) taps[j] = has_input(row) ? launched_.vertical.taps[j] : 0;
    thread_.compute(pixel_at(row), has_input(row) && owns_column_ && owns_row(row), inputs, nullptr,
                    [&](int i, Real value) {
#pragma unroll
                      for (int j = kBlurTaps - 1; j > 0; --j) {
                        if (j % kDown == phase) partial_[j][i] = partial_[j - 1][i] + value * taps[j];
                      }
                      if (phase == 0) partial_[0][i] = value * taps[0];
                      return partial_[phase][i];
                    });
  }

  __device__ void share(Row& row) const {
#pragma unroll
    for (int piece = 0; piece < kWidth / kPiece; ++piece) {
      Piece values;
      for (int i = 0; i < kPiece; ++i) values.at[i] = partial_[kBlurTaps - 1][piece * kPiece + i];
      row[piece][threadIdx.x] = values;
    }
  }

  // The row is counted from the band's first.
  __device__ void filter_across(int output_row, const Row& row) const {
    if (!has_output_ || output_row < 0 || output_row >= launched_.strips.band_rows ||
        first_output_row_ + output_row >= launched_.vertical.outputs)
      return;
    const auto& horizontal = launched_.horizontal;
    Pack<T, kWidth> y;
#pragma unroll
    for (int piece = 0; piece < kWidth / kPiece; ++piece) {
      Real sums[kPiece] = {};
#pragma unroll
      for (int j = 0; j < kBlurTaps; ++j) {
        const Piece values = row[piece][threadIdx.x + j * thread_.place.lanes];
        for (int i = 0; i < kPiece; ++i) sums[i] += values.at[i] * horizontal.taps[j];
      }
      for (int i = 0; i < kPiece; ++i) y.set(piece * kPiece + i, sums[i]);
    }
    y.store(launched_.formula.call.filter.y,
            output_ + int64_t{output_row * horizontal.outputs} * launched_.formula.channels);
  }

  const StripLaunch<Real>& launched_;
  Thread thread_;
  int column_, top_;  // Of the inputs.
  int first_output_row_;
  int64_t output_;  // Its element in that row.
  bool has_input_, has_output_, owns_column_;
  Real partial_[kBlurTaps][kWidth] = {};  // The outputs that have met the taps up to each.
};

template <class T, int kWidth, class Rule, int kDown>
__global__ void __launch_bounds__(kBlockThreads, kResidentBlocks<T>)
    filtered_kernel(const __grid_constant__ StripLaunch<RealOf<T>> launched) {
  ColumnWalk<T, kWidth, Rule, kDown>(launched).run();
}

}  // namespace

void filtered_pointwise(const Pointwise& args, Stream stream) {
  const Upfirdn2d& filter = args.filter;
  const cuda_geometry::Strips strips(filter);
  with_packs(args.type, args.channels, [&](auto element, auto width) {
    using T = decltype(element);
    using Width = decltype(width);
    const StripLaunch<RealOf<T>> launched{{args, strips.shape},
                                          strips,
                                          {filter.vertical, filter.in.height, filter.out.height},
                                          {filter.horizontal, filter.in.width, filter.out.width}};
    with_filtered_formula(args, [&](auto rule, auto down) {
      launch(filtered_kernel<T, Width::value, decltype(rule), decltype(down)::value>, launched.formula.grid(),
             stream, launched);
    });
  });
}

}  // namespace topgan::ops::TOPGAN_BACKEND
