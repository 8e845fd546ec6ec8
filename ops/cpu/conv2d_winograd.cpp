// 3×3 convolutions and their gradients. Each transforms two operands, multiplies them as one matrix product
// per point, and transforms the result back, in blocks of tiles that stay in the cache.
//
// A part is a range of tiles and a range of columns, and shares no working memory, so there are no barriers.
#include "ops/cpu/conv2d.h"
#include "ops/cpu/parallel.h"
#include "ops/cpu/winograd_schemes.h"
#include "ops/cpu/winograd_windows.h"

namespace topgan::ops::TOPGAN_BACKEND {
namespace {

constexpr int64_t kFilters = int64_t{kFilterPoints} * kFilterPoints;
constexpr int64_t kLine = kCacheLine / sizeof(float);

constexpr int64_t kPrefetchedLines = 16384;

// Strides of an odd number of cache lines spread over all the cache's sets.
int64_t odd_lines(int64_t floats) { return (ceil_div(floats, kLine) | 1) * kLine; }

// A matrix per point.
struct Planes {
  int64_t row, plane;  // Strides.
  int64_t size;
  float* data = nullptr;

  // With `interleaved`, a row's points lie side by side. The transforms then write and read one stretch of
  // memory, but a product that runs down the rows would stride too far.
  Planes(int64_t points, int64_t rows, int64_t columns, bool interleaved) {
    const int64_t length = columns >= 128 ? odd_lines(columns) : round_up(columns, kLanes);
    row = interleaved ? odd_lines(points * length) : length;
    plane = interleaved ? length : odd_lines(rows * length);
    size = interleaved ? rows * row : points * plane;
  }

  TOPGAN_INLINE float* at(int64_t point, int64_t row_index = 0) const {
    return data + point * plane + row_index * row;
  }
};

// The images are stored as T, and all arithmetic is in float32.
template <class Scheme, class T>
class Worker {
 public:
  explicit Worker(const ConvPart& part)
      : conv_(part.conv),
        weights_(conv_, outputs_across(conv_)),
        tiles_(part.items),
        rows_(part.rows),
        columns_(part.columns),
        seam_(static_cast<T*>(part.seam)),
        x_{static_cast<T*>(conv_.x), conv_.in, conv_.padding, tile_grid(conv_), conv_.inputs},
        y_{static_cast<T*>(conv_.y), conv_.out, {}, tile_grid(conv_), conv_.outputs},
        repeats_weights_(part.repeats_weights),
        panel_(panel_width(columns_.size())),
        block_(block_size(part.most_items)),
        slab_(slab_size(part.most_items)),
        deep_(kPoints, block_, rows_.size(), conv_.wanted != ConvOperand::kWeight),
        wide_(kPoints, block_, slab_, conv_.wanted != ConvOperand::kWeight),
        filters_(kFilters, rows_.size(), slab_, false) {
    const int64_t edge = round_up(max(conv_.inputs, conv_.outputs), kLine);
    const int64_t images = deep_.size + wide_.size;
    void* workspace = thread_workspace((2 * edge + images + filters_.size) * sizeof(float) +
                                       kPrefetchedLines * sizeof(void*));
    std::memset(workspace, 0, 2 * edge * sizeof(float));
    zeros_ = static_cast<T*>(workspace);
    discarded_ = zeros_ + edge;
    deep_.data = static_cast<float*>(workspace) + 2 * edge;
    wide_.data = deep_.data + deep_.size;
    filters_.data = wide_.data + wide_.size;
    lines_ = reinterpret_cast<const char**>(filters_.data + filters_.size);
  }

  static Extent tile_grid(const Convolution& conv) {
    return {ceil_div(conv.out.height, kTile), ceil_div(conv.out.width, kTile)};
  }

  // The forward pass or the data gradient.
  void write_image() const {
    const bool forward = conv_.wanted == ConvOperand::kOutput;
    for (int64_t column = columns_.begin; column < columns_.end; column += slab_) {
      const Range slab = columns_.piece(column, slab_);
      if (!repeats_weights_ || slab.size() < columns_.size()) transform_filters(slab);
      for (int64_t tile = tiles_.begin; tile < tiles_.end; tile += block_) {
        const Range block = tiles_.piece(tile, block_);
        if (column == columns_.begin) gather(forward, block, rows_, deep_);
        Prefetches ahead = lines_after(block);
        for (int point = 0; point < kPoints; ++point) {
          multiply({block.size(), slab.size(), weights_.rows, deep_.at(point), deep_.row, 1,
                    filters_.at(Scheme::filter_of(point)), panel_, weights_.rows * panel_, wide_.at(point),
                    wide_.row},
                   ahead);
        }
        if (forward) scatter<Scheme::kOutputAdjoint>(y_, block, slab);
        if constexpr (Scheme::kStride > 1) {
          if (!forward) scatter<Scheme::kInputAdjoint>(x_, block, slab);
        }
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
        if (column == columns_.begin) gather(x_is_deep, block, rows_, deep_);
        gather(!x_is_deep, block, slab, wide_);
        Prefetches ahead = lines_after(block);
        for (int point = 0; point < kPoints; ++point) {
          const bool first_of_filter = max(point / Scheme::kPoints, point % Scheme::kPoints) < kFilterPoints;
          multiply({rows_.size(), slab.size(), block.size(), deep_.at(point), 1, deep_.row, wide_.at(point),
                    wide_.row, kPanelColumns, filters_.at(Scheme::filter_of(point)), filters_.row,
                    tile > tiles_.begin || !first_of_filter},
                   ahead);
        }
      }
      restore_filters(slab);
    }
  }

  void add_seam() const {
    const int64_t tile_row = tiles_.begin / x_.tiles.width;
    const int64_t row = tile_row % x_.tiles.height * kTile * Scheme::kStride - x_.padding.height;
    if (tile_row % x_.tiles.height == 0 || row < 0 || row >= x_.extent.height) return;
    T* target =
        x_.data + (tile_row / x_.tiles.height * x_.extent.height + row) * x_.extent.width * x_.channels;
    for (int64_t column = 0; column < x_.extent.width; ++column) {
      for_lanes<float>(columns_.size(), [&]<class S>(S, int64_t channel) TOPGAN_INLINE_LAMBDA {
        const int64_t at = column * x_.channels + columns_.begin + channel;
        S::store(target + at, S::load(target + at) + S::load(seam_ + at));
      });
    }
  }

 private:
  static constexpr int kPoints = Scheme::kPoints * Scheme::kPoints;

  // Few tiles are transformed all at once, and the filters then in slabs of columns. Many tiles go in blocks,
  // with all the filters at hand. So only one of the two loops has several turns. The larger the filters, the
  // more tiles share each trip through them.
  int64_t block_size(int64_t count) const {
    const int64_t filter_floats = kFilters * rows_.size() * columns_.size();
    if (filter_floats > (1 << 20) && kPoints * count * rows_.size() <= (3 << 20)) return count;
    if (filter_floats > (1 << 22)) return min<int64_t>(66, count);  // They outgrow the last cache.
    const int64_t tiles = filter_floats <= (1 << 19) ? 12 : 24;
    return min(conv_.wanted == ConvOperand::kWeight ? 2 * tiles : tiles, count);
  }

  int64_t slab_size(int64_t count) const {
    const int64_t all = round_up(columns_.size(), panel_);
    if (block_ < count) return all;
    return min(all, round_up(ceil_div(1 << 19, kFilters * rows_.size()), panel_));
  }

  // The products leave the memory bus idle, so they fetch what the next block will read and write.
  Prefetches lines_after(Range block) const {
    Prefetches lines(lines_, kPrefetchedLines);
    x_.list_lines(tiles_.piece(block.end, block_), lines);
    y_.list_lines(tiles_.piece(block.end, block_), lines);
    return lines;
  }

  void gather(bool from_x, Range block, Range channels, const Planes& target) const {
    if (from_x) return gather<Scheme::kInput>(x_, block, channels, target);
    gather<Scheme::kOutput>(y_, block, channels, target);
  }

  template <const auto& kMatrix, class Image>
  [[gnu::noinline]] void gather(const Image image, Range block, Range channels, const Planes target) const {
    TileCursor cursor(block.begin, image.tiles);
    typename Image::Window window;
    for (int64_t tile = block.begin; tile < block.end; ++tile, cursor.advance(image.tiles)) {
      image.find(cursor, channels.begin, zeros_, window);
      for_channels(channels.size(), [&]<class S>(S, int64_t channel) TOPGAN_INLINE_LAMBDA {
        float* first = target.at(0, tile - block.begin) + channel;
        transform<kMatrix>(
            [&](int i, int j) TOPGAN_INLINE_LAMBDA { return S::load(window.pixels[i][j] + channel); },
            [&](int i, int j, typename S::Value value)
                TOPGAN_INLINE_LAMBDA { S::store(first + (i * Scheme::kPoints + j) * target.plane, value); });
      });
    }
  }

  // Tiles come in order, so a window adds to what the windows above and left of it have written, and sets the
  // rest. What lies above the first row of tiles is another thread's, so their overlap goes to the seam.
  template <const auto& kMatrix, class Image>
  [[gnu::noinline]] void scatter(const Image image, Range block, Range channels) const {
    const Planes source = wide_;
    TileCursor cursor(block.begin, image.tiles);
    typename Image::Window window;
    for (int64_t tile = block.begin; tile < block.end; ++tile, cursor.advance(image.tiles)) {
      image.find(cursor, channels.begin, discarded_, window);
      const bool has_left = cursor.column > 0;
      bool has_above = cursor.row > 0;
      if (Image::kOverlap > 0 && has_above && tile < tiles_.begin + image.tiles.width) {
        has_above = false;
        for (T*& pixel : window.pixels[0]) {
          if (pixel != discarded_)
            pixel = seam_ + (pixel - image.data) % (image.extent.width * image.channels);
        }
      }
      for_channels(channels.size(), [&]<class S>(S, int64_t channel) TOPGAN_INLINE_LAMBDA {
        const float* first = source.at(0, tile - block.begin) + channel;
        transform<kMatrix>(
            [&](int i, int j)
                TOPGAN_INLINE_LAMBDA { return S::load(first + (i * Scheme::kPoints + j) * source.plane); },
            [&](int i, int j, typename S::Value value) TOPGAN_INLINE_LAMBDA {
              T* pixel = window.pixels[i][j] + channel;
              const bool written = (i < Image::kOverlap && has_above) || (j < Image::kOverlap && has_left);
              S::store(pixel, written ? S::load(pixel) + value : value);
            });
      });
    }
  }

  // Into panels, each of which the product then reads from end to end.
  void transform_filters(Range slab) const {
    const int64_t plane = filters_.plane;
    alignas(kVectorBytes) float taps[kTaps][kTaps][kLine * kPanelColumns];
    for (int64_t column = slab.begin; column < slab.end; column += panel_) {
      for (int64_t row = 0; row < weights_.rows; row += kLine) {
        const int64_t count = min(kLine, weights_.rows - row);
        for (int tap = 0; tap < kTaps * kTaps; ++tap)
          weights_.copy_panel(row, count, column, tap, conv_.gain, panel_, taps[tap / kTaps][tap % kTaps]);
        float* first = filters_.data + (column - slab.begin) * weights_.rows + row * panel_;
        for (int64_t at = 0; at < count * panel_; at += kLanes) {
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
    for (int64_t row = 0; row < rows_.size(); ++row) {
      for_channels(slab.size(), [&]<class S>(S, int64_t column) TOPGAN_INLINE_LAMBDA {
        const float* first = filters_.at(0, row) + column;
        float* target = weights_.at(rows_.begin + row, slab.begin + column);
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
  Range tiles_, rows_, columns_;
  T* seam_;
  Windows<T, Scheme::kPoints, kTile * Scheme::kStride> x_;
  Windows<T, kTile, kTile> y_;
  bool repeats_weights_;
  int64_t panel_, block_, slab_;
  Planes deep_;  // A block of the image whose channels are the weight's rows.
  Planes wide_;  // A block of the other image, for one slab of columns.
  Planes filters_;
  T* zeros_;
  T* discarded_;
  const char** lines_;
};

template <class Scheme, class T>
void run(const Convolution& conv) {
  const Extent grid = Worker<Scheme, T>::tile_grid(conv);
  const auto compute = [](const ConvPart& part) {
    const Worker<Scheme, T> worker(part);
    part.conv.wanted == ConvOperand::kWeight ? worker.write_weight() : worker.write_image();
  };
  // The windows of a data gradient overlap, so threads take whole rows of them.
  // A part of a weight gradient ends with a transform of its own, and large filters need many tiles to pay
  // for them.
  const bool has_overhead = conv.wanted == ConvOperand::kWeight || conv.inputs * conv.outputs > 128 * 128;
  run_in_parts(
      conv, outputs_across(conv),
      {conv.samples * grid.height * grid.width, conv.wanted == ConvOperand::kInput ? grid.width : 1,
       has_overhead ? 256 : 64, compute, [](const ConvPart& part) { Worker<Scheme, T>(part).add_seam(); }});
}

// Without a stride, the data gradient is a forward pass with the weight flipped, whose windows don't overlap.
Convolution as_forward_pass(const Convolution& conv) {
  Convolution flipped = conv;
  flipped.wanted = ConvOperand::kOutput;
  flipped.inputs = conv.outputs;
  flipped.outputs = conv.inputs;
  flipped.in = conv.out;
  flipped.out = conv.in;
  flipped.padding = {kTaps - 1 - conv.padding.height, kTaps - 1 - conv.padding.width};
  flipped.input_stride = conv.output_stride;
  flipped.output_stride = conv.input_stride;
  flipped.tap_stride = -conv.tap_stride;
  flipped.x = conv.y;
  flipped.weight = conv.weight + (kTaps * kTaps - 1) * conv.tap_stride;
  flipped.y = conv.x;
  return flipped;
}

template <class T>
void run_as(const Convolution& conv) {
  if (conv.stride == 2) return run<Scheme<2>, T>(conv);
  run<Scheme<1>, T>(conv.wanted == ConvOperand::kInput ? as_forward_pass(conv) : conv);
}

}  // namespace

void conv2d_winograd(const Convolution& conv) {
  (conv.type == Type::kBfloat16 ? run_as<Bfloat16> : run_as<float>)(conv);
}

}  // namespace topgan::ops::TOPGAN_BACKEND
