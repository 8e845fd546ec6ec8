// 3×3 convolutions and their gradients. Each transforms two operands, multiplies them as one matrix product
// per point, and transforms the result back, in blocks of tiles that stay in the cache.
//
// A thread takes a range of tiles and a range of columns, and shares no working memory, so there are no
// barriers.
#include "ops/cpu/conv2d.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/winograd_schemes.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int64_t kFilters = int64_t{kFilterPoints} * kFilterPoints;
constexpr int64_t kLine = 16;  // Floats in a cache line.

// Strides of an odd number of cache lines spread over all the cache's sets.
int64_t odd_lines(int64_t floats) { return (ceil_div(floats, kLine) | 1) * kLine; }

// A matrix per point.
struct Planes {
  int64_t row, plane;  // Strides.
  float* data = nullptr;

  Planes(int64_t rows, int64_t columns)
      : row(columns >= 128 ? odd_lines(columns) : round_up(columns, kLanes)), plane(odd_lines(rows * row)) {}
  TOPGAN_INLINE float* at(int64_t point, int64_t row_index = 0) const {
    return data + point * plane + row_index * row;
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
    bool has_above, has_left;
  };

  // Pixels beyond the image point to `outside`.
  TOPGAN_INLINE Window window(int64_t tile, int64_t channel, T* outside) const {
    const int64_t column = tile % tiles.width;
    const int64_t row = tile / tiles.width % tiles.height;
    const int64_t sample = tile / tiles.width / tiles.height;
    const int64_t top = row * kStep - padding.height;
    const int64_t left = column * kStep - padding.width;
    Window result;
    result.has_above = row > 0;
    result.has_left = column > 0;
    for (int64_t i = 0; i < kSize; ++i) {
      const int64_t width = top + i >= 0 && top + i < extent.height ? extent.width : 0;
      const int64_t first = ((sample * extent.height + top + i) * extent.width + left) * channels + channel;
      for (int64_t j = 0; j < kSize; ++j) {
        result.pixels[i][j] = left + j >= 0 && left + j < width ? data + first + j * channels : outside;
      }
    }
    return result;
  }

  // A row of windows covers whole rows of the image, so memory can be fetched in order, a row of windows
  // ahead.
  TOPGAN_INLINE void prefetch(Range block, int64_t part, int64_t parts, int64_t samples) const {
    const int64_t sample_size = extent.height * extent.width * channels;
    const int64_t per_tile = sample_size / (tiles.height * tiles.width);
    const int64_t length = block.size() * per_tile / parts;
    const int64_t first = (block.end + tiles.width + tiles.width / 2) * per_tile + part * length;
    const int64_t end = min(first + length, samples * sample_size);
    for (int64_t at = first; at < end; at += kLine * sizeof(float) / sizeof(T))
      __builtin_prefetch(data + at, 0, 2);
  }
};

// The images are stored as T, and all arithmetic is in float32.
template <class Scheme, class T>
class Worker {
 public:
  Worker(const Convolution& conv, Range tiles, Range columns)
      : conv_(conv),
        weights_(conv, outputs_across(conv)),
        tiles_(tiles),
        columns_(columns),
        x_{static_cast<T*>(conv.x), conv.in, conv.padding, tile_grid(conv), conv.inputs},
        y_{static_cast<T*>(conv.y), conv.out, {}, tile_grid(conv), conv.outputs},
        block_(block_size()),
        slab_(slab_size()),
        deep_(block_, weights_.rows),
        wide_(block_, slab_),
        filters_(weights_.rows, slab_) {
    const int64_t edge = round_up(max(conv.inputs, conv.outputs), kLine);
    const int64_t images = kPoints * (deep_.plane + wide_.plane);
    void* workspace = thread_workspace((2 * edge + images + kFilters * filters_.plane) * sizeof(float));
    std::memset(workspace, 0, 2 * edge * sizeof(float));
    zeros_ = static_cast<T*>(workspace);
    discarded_ = zeros_ + edge;
    deep_.data = static_cast<float*>(workspace) + 2 * edge;
    wide_.data = deep_.at(kPoints);
    filters_.data = wide_.at(kPoints);
  }

  static Extent tile_grid(const Convolution& conv) {
    return {ceil_div(conv.out.height, kTile), ceil_div(conv.out.width, kTile)};
  }

  // The forward pass or the data gradient.
  void write_image() const {
    const bool forward = conv_.wanted == ConvOperand::kOutput;
    for (int64_t column = columns_.begin; column < columns_.end; column += slab_) {
      const Range slab = columns_.piece(column, slab_);
      transform_filters(slab);
      for (int64_t tile = tiles_.begin; tile < tiles_.end; tile += block_) {
        const Range block = tiles_.piece(tile, block_);
        if (column == columns_.begin) gather(forward, block, {0, weights_.rows}, deep_);
        for (int point = 0; point < kPoints; ++point) {
          prefetch(block, point);
          multiply({block.size(), slab.size(), weights_.rows, deep_.at(point), deep_.row, 1,
                    filters_.at(Scheme::filter_of(point)), kPanelColumns, weights_.rows * kPanelColumns,
                    wide_.at(point), wide_.row});
        }
        if (forward) scatter<Scheme::kOutputAdjoint>(y_, block, slab);
        if (!forward) scatter<Scheme::kInputAdjoint>(x_, block, slab);
      }
    }
  }

  // The weight gradient from this worker's tiles.
  void write_weight() const {
    const bool x_is_deep = outputs_across(conv_);
    for (int64_t column = columns_.begin; column < columns_.end; column += slab_) {
      const Range slab = columns_.piece(column, slab_);
      for (int64_t tile = tiles_.begin; tile < tiles_.end; tile += block_) {
        const Range block = tiles_.piece(tile, block_);
        if (column == columns_.begin) gather(x_is_deep, block, {0, weights_.rows}, deep_);
        gather(!x_is_deep, block, slab, wide_);
        for (int point = 0; point < kPoints; ++point) {
          prefetch(block, point);
          const bool first_of_filter = max(point / Scheme::kPoints, point % Scheme::kPoints) < kFilterPoints;
          multiply({weights_.rows, slab.size(), block.size(), deep_.at(point), 1, deep_.row, wide_.at(point),
                    wide_.row, kPanelColumns, filters_.at(Scheme::filter_of(point)), filters_.row,
                    tile > tiles_.begin || !first_of_filter});
        }
      }
      restore_filters(slab);
    }
  }

 private:
  static constexpr int kPoints = Scheme::kPoints * Scheme::kPoints;

  // Few tiles are transformed all at once, and the filters then in slabs of columns. Many tiles go in blocks,
  // with all the filters at hand. So only one of the two loops has several turns. The larger the filters, the
  // more tiles share each trip through them; halving or doubling these sizes makes no measurable difference.
  int64_t block_size() const {
    const int64_t filter_floats = kFilters * weights_.rows * columns_.size();
    if (filter_floats > (1 << 20) && kPoints * tiles_.size() * weights_.rows <= (3 << 20))
      return tiles_.size();
    const int64_t tiles = filter_floats <= (1 << 16) ? 12 : (filter_floats <= (1 << 19) ? 24 : 48);
    return min(conv_.wanted == ConvOperand::kWeight ? 2 * tiles : tiles, tiles_.size());
  }

  int64_t slab_size() const {
    const int64_t all = round_up(columns_.size(), kPanelColumns);
    if (block_ < tiles_.size()) return all;
    return min(all, round_up(ceil_div(1 << 19, kFilters * weights_.rows), kPanelColumns));
  }

  // The products leave the memory bus idle, so each fetches its share of what later blocks will read and
  // write.
  void prefetch(Range block, int point) const {
    if (max(conv_.inputs, conv_.outputs) > 64) return;  // Wider layers gain nothing from it.
    x_.prefetch(block, point, kPoints, conv_.samples);
    y_.prefetch(block, point, kPoints, conv_.samples);
  }

  void gather(bool from_x, Range block, Range channels, const Planes& target) const {
    if (from_x) return gather<Scheme::kInput>(x_, block, channels, target);
    gather<Scheme::kOutput>(y_, block, channels, target);
  }

  template <const auto& kMatrix, class Image>
  void gather(const Image& image, Range block, Range channels, const Planes target) const {
    for (int64_t tile = block.begin; tile < block.end; ++tile) {
      const auto window = image.window(tile, channels.begin, zeros_);
      for_lanes<float>(channels.size(), [&]<class S>(S, int64_t channel) TOPGAN_INLINE_LAMBDA {
        float* first = target.at(0, tile - block.begin) + channel;
        transform<kMatrix>(
            [&](int i, int j) TOPGAN_INLINE_LAMBDA { return S::load(window.pixels[i][j] + channel); },
            [&](int i, int j, typename S::Value value)
                TOPGAN_INLINE_LAMBDA { S::store(first + (i * Scheme::kPoints + j) * target.plane, value); });
      });
    }
  }

  // Tiles come in order, so a window adds to what the windows above and left of it have written, and sets the
  // rest.
  template <const auto& kMatrix, class Image>
  void scatter(const Image& image, Range block, Range channels) const {
    const Planes source = wide_;
    for (int64_t tile = block.begin; tile < block.end; ++tile) {
      const auto window = image.window(tile, channels.begin, discarded_);
      for_lanes<float>(channels.size(), [&]<class S>(S, int64_t channel) TOPGAN_INLINE_LAMBDA {
        const float* first = source.at(0, tile - block.begin) + channel;
        transform<kMatrix>(
            [&](int i, int j)
                TOPGAN_INLINE_LAMBDA { return S::load(first + (i * Scheme::kPoints + j) * source.plane); },
            [&](int i, int j, typename S::Value value) TOPGAN_INLINE_LAMBDA {
              T* pixel = window.pixels[i][j] + channel;
              const bool written =
                  (i < Image::kOverlap && window.has_above) || (j < Image::kOverlap && window.has_left);
              S::store(pixel, written ? S::load(pixel) + value : value);
            });
      });
    }
  }

  // Into panels, each of which the product then reads from end to end.
  void transform_filters(Range slab) const {
    const int64_t plane = filters_.plane;
    alignas(kVectorBytes) float taps[kTaps][kTaps][kLine * kPanelColumns];
    for (int64_t column = slab.begin; column < slab.end; column += kPanelColumns) {
      for (int64_t row = 0; row < weights_.rows; row += kLine) {
        const int64_t count = min(kLine, weights_.rows - row);
        for (int tap = 0; tap < kTaps * kTaps; ++tap)
          weights_.copy_panel(row, count, column, tap, conv_.gain, taps[tap / kTaps][tap % kTaps]);
        float* first = filters_.data + (column - slab.begin) * weights_.rows + row * kPanelColumns;
        for (int64_t at = 0; at < count * kPanelColumns; at += kLanes) {
          transform<Scheme::kFilter>([&](int i, int j)
                                         TOPGAN_INLINE_LAMBDA { return Floats::load(taps[i][j] + at); },
                                     [&](int i, int j, Floats::Value value) TOPGAN_INLINE_LAMBDA {
                                       Floats::store(first + (i * kFilterPoints + j) * plane + at, value);
                                     });
        }
      }
    }
  }

  void restore_filters(Range slab) const {
    const int64_t plane = filters_.plane;
    const float gain = conv_.gain;
    for (int64_t row = 0; row < weights_.rows; ++row) {
      for_lanes<float>(slab.size(), [&]<class S>(S, int64_t column) TOPGAN_INLINE_LAMBDA {
        const float* first = filters_.at(0, row) + column;
        float* target = weights_.at(row, slab.begin + column);
        transform<Scheme::kFilterAdjoint>(
            [&](int i, int j)
                TOPGAN_INLINE_LAMBDA { return S::load(first + (i * kFilterPoints + j) * plane); },
            [&](int i, int j, typename S::Value value) TOPGAN_INLINE_LAMBDA {
              S::store(target + (i * kTaps + j) * weights_.tap_stride, value * gain);
            });
      });
    }
  }

  const Convolution& conv_;
  WeightMatrices weights_;
  Range tiles_, columns_;
  Windows<T, Scheme::kPoints, kTile * Scheme::kStride> x_;
  Windows<T, kTile, kTile> y_;
  int64_t block_, slab_;
  Planes deep_;  // A block of the image whose channels are the weight's rows.
  Planes wide_;  // A block of the other image, for one slab of columns.
  Planes filters_;
  T* zeros_;
  T* discarded_;
};

template <class Scheme, class T>
void run(const Convolution& conv) {
  const Extent grid = Worker<Scheme, T>::tile_grid(conv);
  const int64_t tiles = grid.height * grid.width;
  // The windows of a data gradient overlap, so threads keep to different samples.
  run_in_parts(conv, outputs_across(conv), conv.samples * tiles,
               conv.wanted == ConvOperand::kInput ? tiles : 1,
               [](const Convolution& own, Range own_tiles, Range columns) {
                 const Worker<Scheme, T> worker(own, own_tiles, columns);
                 own.wanted == ConvOperand::kWeight ? worker.write_weight() : worker.write_image();
               });
}

template <class T>
void run_as(const Convolution& conv) {
  (conv.stride == 1 ? run<Scheme<1>, T> : run<Scheme<2>, T>)(conv);
}

}  // namespace

void conv2d_winograd(const Convolution& conv) {
  (conv.type == Type::kBfloat16 ? run_as<Bfloat16> : run_as<float>)(conv);
}

}  // namespace topgan::ops::TOPGAN_BACKEND
