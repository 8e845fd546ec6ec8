#include "networks/stylegan2/shapes.h"

#include <bit>

#include "base/errors.h"

namespace topgan::networks::stylegan2 {
namespace {

constexpr int64_t kMaxMappingLayers = 256;
constexpr int64_t kMaxResolution = 16384;

class ShapeList {
 public:
  ShapeList(const ImageSpec& image, const BlocksSpec& blocks) : image_(image) {
    const int64_t side = image.resolution;
    if (side < 4 || side > kMaxResolution || !std::has_single_bit(static_cast<uint64_t>(side))) {
      throw UserError("its resolution of {} is not a power of two from 4 to {}", side, kMaxResolution);
    }
    if (image.base.longer_side() > kMaxBaseCells || !is_trainable(image.size()) ||
        image_spec_of(image.size()).base != image.base) {
      throw UserError("its smallest block is {}, and topgan's networks have none of that size",
                      image.base.text());
    }
    if (image.channels != 1 && image.channels != 3 && image.channels != 4) {
      throw UserError("its pictures have {} channels, and only grey, RGB and RGBA models can be read",
                      image.channels);
    }
    if (blocks.channels(side) < 1) throw UserError("its settings leave a layer without channels");
  }

  void filter(const std::string& name) { shapes[name + ".resample_filter"] = {4, 4}; }

  void linear(const std::string& name, int64_t in, int64_t out) {
    shapes[name + ".weight"] = {out, in};
    shapes[name + ".bias"] = {out};
  }

  void conv(const std::string& name, int64_t in, int64_t out, int64_t kernel) {
    shapes[name + ".weight"] = {out, in, kernel, kernel};
    if (!name.ends_with("skip")) shapes[name + ".bias"] = {out};
    if (!name.ends_with("torgb")) filter(name);
  }

  void mapping(const MappingSpec& spec, int64_t z_dim, int64_t out) {
    if (spec.layers > kMaxMappingLayers)
      throw UserError("it is past the limit of {} mapping layers", kMaxMappingLayers);
    int64_t width = z_dim;
    if (image_.label_dim > 0) {
      linear("mapping.embed", image_.label_dim, spec.embed_features.value_or(out));
      width += spec.embed_features.value_or(out);
    }
    for (int64_t i = 0; i < spec.layers; ++i) {
      const int64_t next = i + 1 == spec.layers ? out : spec.layer_features.value_or(out);
      linear(fmt::format("mapping.fc{}", i), width, next);
      width = next;
    }
    if (width != out) throw UserError("its mapping network does not lead to the width that follows it");
  }

  TensorShapes shapes;

 private:
  ImageSpec image_;
};

}  // namespace

TensorShapes shapes_of(const ImageSpec& image, const GeneratorSpec& spec) {
  ShapeList list(image, spec.blocks);
  list.mapping(spec.mapping, spec.z_dim, spec.w_dim);
  list.shapes["mapping.w_avg"] = {spec.w_dim};
  for (int64_t r = 4; r <= image.resolution; r *= 2) {
    const std::string block = fmt::format("synthesis.b{}", r);
    const int64_t width = spec.blocks.channels(r);
    const auto styled = [&](const std::string& name, int64_t in, int64_t out, int64_t kernel) {
      list.linear(name + ".affine", spec.w_dim, in);
      list.conv(name, in, out, kernel);
      if (kernel == 1 || !spec.use_noise) return;
      list.shapes[name + ".noise_strength"] = {};
      list.shapes[name + ".noise_const"] = {image.size_at(r).height, image.size_at(r).width};
    };
    list.filter(block);
    if (r == 4) {
      list.shapes[block + ".const"] = {width, image.base.height, image.base.width};
    } else {
      styled(block + ".conv0", spec.blocks.channels(r / 2), width, 3);
      if (spec.blocks.topology == Topology::kResnet)
        list.conv(block + ".skip", spec.blocks.channels(r / 2), width, 1);
    }
    styled(block + ".conv1", width, width, 3);
    if (r == image.resolution || spec.blocks.topology == Topology::kSkip)
      styled(block + ".torgb", width, image.channels, 1);
  }
  return list.shapes;
}

TensorShapes shapes_of(const ImageSpec& image, const DiscriminatorSpec& spec) {
  ShapeList list(image, spec.blocks);
  const bool skip = spec.blocks.topology == Topology::kSkip;
  for (int64_t r = image.resolution; r > 4; r /= 2) {
    const std::string block = fmt::format("b{}", r);
    const int64_t width = spec.blocks.channels(r);
    list.filter(block);
    if (r == image.resolution || skip) list.conv(block + ".fromrgb", image.channels, width, 1);
    list.conv(block + ".conv0", width, width, 3);
    list.conv(block + ".conv1", width, spec.blocks.channels(r / 2), 3);
    if (spec.blocks.topology == Topology::kResnet)
      list.conv(block + ".skip", width, spec.blocks.channels(r / 2), 1);
  }
  const int64_t width = spec.blocks.channels(4);
  if (spec.mbstd_channels < 1 || width % spec.mbstd_channels != 0) {
    throw UserError("its discriminator has {} minibatch statistics, which is not supported",
                    spec.mbstd_channels);
  }
  const int64_t outputs = image.label_dim > 0 ? spec.cmap_dim.value_or(width) : 1;
  if (skip) list.conv("b4.fromrgb", image.channels, width, 1);
  list.conv("b4.conv", width + spec.mbstd_channels, width, 3);
  list.linear("b4.fc", image.base.pixels() * width, width);
  list.linear("b4.out", width, outputs);
  if (image.label_dim > 0) list.mapping(spec.mapping, 0, outputs);
  return list.shapes;
}

}  // namespace topgan::networks::stylegan2
