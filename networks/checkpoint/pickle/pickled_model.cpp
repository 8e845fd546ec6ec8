#include "networks/checkpoint/pickle/pickled_model.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/errors.h"
#include "base/message.h"
#include "io/pickle/foreign.h"
#include "io/pickle/reader.h"
#include "networks/checkpoint/pickle/dialects.h"
#include "networks/stylegan2/shapes.h"

namespace topgan::networks {
namespace pickled {
namespace {

// Tensors may share their bytes, as when G is G_ema, but not without end.
constexpr int64_t kMaxExpansion = 3;

// The files that people most often have in place of a model.
void refuse_other_formats(std::string_view contents) {
  if (contents.size() > kMaxPickleBytes)
    throw UserError("it is past the limit of {} GiB", kMaxPickleBytes >> 30);
  if (contents.empty()) throw UserError("it is empty");
  const std::string_view head = contents.substr(0, 1024);
  const std::string_view text =
      head.substr(std::min(head.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), head.size()));
  if (text.starts_with('<')) {
    throw UserError(
        "it is a web page, not a model. A link that shows a page first, as those of Google Drive do, must be "
        "opened in a browser to get the file itself");
  }
  if (text.starts_with("version https://git-lfs"))
    throw UserError("it is a Git LFS pointer; `git lfs pull` gets the model");
  if (head.starts_with("PK\3\4")) {
    throw UserError(
        "it is a zip archive, as torch.save writes, and not a StyleGAN2 .pkl or a topgan snapshot");
  }
}

struct Members {
  const Value* generator = nullptr;
  const Value* discriminator = nullptr;
  const Value* averaged = nullptr;
  const Value* augment_pipe = nullptr;
  const Value* data = nullptr;
};

Members members_of(const Value& root) {
  if (root.kind == Value::Kind::kSequence && root.items.size() == 3) {
    const auto item = [&](size_t i) { return root.at(i).kind == Value::Kind::kNone ? nullptr : &root.at(i); };
    return {item(0), item(1), item(2)};
  }
  if (kPyTorch.recognises(root) || kTensorFlow.recognises(root)) return {.averaged = &root};
  if (root.kind != Value::Kind::kDict && root.kind != Value::Kind::kObject) return {};
  return {root.find("G"), root.find("D"), root.find("G_ema"), root.find("augment_pipe"),
          root.find("training_set_kwargs")};
}

FloatArray resample_filter() {
  FloatArray filter{.shape = {4, 4}};
  for (const float row : kResampleTaps) {
    for (const float column : kResampleTaps) filter.values.push_back(row * column / 64);
  }
  return filter;
}

std::string shape_text(const std::vector<int64_t>& shape) { return "[" + join(shape, ", ") + "]"; }

// Copies networks out of the file, holding each to the shapes that its settings call for.
class Importer {
 public:
  Importer(size_t file_size, bool tensorflow)
      : room_(kMaxExpansion * static_cast<int64_t>(file_size)), tensorflow_(tensorflow) {}

  void add_network(const std::string& prefix, const Arrays& arrays, const TensorShapes& shapes) {
    for (const auto& [name, array] : arrays) {
      // TensorFlow keeps the noise fields even when it does not use them.
      if (shapes.contains(name) || name.ends_with(".noise_const")) continue;
      throw UserError("its tensor {}{} is no part of StyleGAN2; it may come from a fork with other layers",
                      prefix, io::pickle::printable(name));
    }
    for (const auto& [name, shape] : shapes) {
      const bool filter = name.ends_with(".resample_filter");
      const auto found = arrays.find(name);
      if (found == arrays.end() && filter) {
        tensors[prefix + name] = resample_filter();
        continue;
      }
      if (found == arrays.end()) throw UserError("it lacks the tensor {}{}", prefix, name);
      if (found->second.shape != shape) {
        throw UserError(
            "its tensor {}{} is {} where its settings call for {}; it may come from a fork with another "
            "layout",
            prefix, name, shape_text(found->second.shape), shape_text(shape));
      }
      FloatArray& tensor = add(prefix + name, found->second);
      if (filter && tensor != resample_filter())
        throw UserError("it resamples with another filter than StyleGAN2's");
      // TensorFlow adds the 1 to its styles at each use.
      if (tensorflow_ && name.ends_with(".affine.bias")) {
        for (float& value : tensor.values) value += 1;
      }
    }
  }

  FloatArray& add(const std::string& name, const Array& array) {
    room_ -= array.size() * static_cast<int64_t>(sizeof(float));
    if (room_ < 0)
      throw UserError("its tensors are past the limit of {} times the file's size", kMaxExpansion);
    return tensors[name] = {array.shape, array.to_floats()};
  }

  // For a network that generating does not need. `without_it` ends the warning.
  void add_optional(const Value* network, const std::string& name, std::string_view without_it,
                    const std::function<void()>& add_it) {
    if (network == nullptr) return;
    try {
      add_it();
    } catch (const Error& error) {
      std::erase_if(tensors, [&](const auto& entry) { return entry.first.starts_with(name + "."); });
      warnings.push_back(
          fmt::format("has a network {} that can't be read: {}. {}", name, error.what(), without_it));
    }
  }

  std::map<std::string, FloatArray> tensors;
  std::vector<std::string> warnings;

 private:
  int64_t room_;
  bool tensorflow_;
};

// Forks for rectangles keep the smallest block's size under settings of their own, but all have this
// constant.
ImageSpec with_base_of(const Arrays& generator, ImageSpec image) {
  const auto constant = generator.find("synthesis.b4.const");
  if (constant != generator.end() && constant->second.shape.size() == 3)
    image.base = {.width = constant->second.shape[2], .height = constant->second.shape[1]};
  return image;
}

PickledModel parse(std::string_view contents, io::pickle::ForeignNames& foreign) {
  refuse_other_formats(contents);
  const io::pickle::Pickle file(contents, io::pickle::kMaxSteps,
                                [&](const Value& value) { foreign.note(value); });
  Members members = members_of(file.root());
  if (members.averaged == nullptr) std::swap(members.averaged, members.generator);
  const bool tensorflow = members.averaged != nullptr && kTensorFlow.recognises(*members.averaged);
  const Dialect& dialect = tensorflow ? kTensorFlow : kPyTorch;
  if (members.averaged == nullptr || !dialect.recognises(*members.averaged)) {
    const Value& found = members.averaged != nullptr ? *members.averaged : file.root();
    throw UserError(
        "it is a pickle, but holds no StyleGAN2 generator{}",
        found.kind == Value::Kind::kObject ? ", and in its place the object " + found.full_name() : "");
  }

  const Network<GeneratorSpec> averaged = dialect.read_generator(*members.averaged);
  const ImageSpec image = with_base_of(averaged.arrays, averaged.image);
  // Without a discriminator in the file, a new one matches the generator's widths.
  Architecture architecture{image, averaged.spec, {.blocks = averaged.spec.blocks}};
  architecture.discriminator.blocks.topology = Topology::kResnet;
  Importer importer(contents.size(), tensorflow);
  const TensorShapes generator_shapes = stylegan2::shapes_of(image, averaged.spec);
  importer.add_network("G_ema.", averaged.arrays, generator_shapes);
  constexpr auto kOnlyGenerates = "It can generate pictures, but can't be trained.";
  const auto recognised = [&](const Value* network) -> const Value& {
    if (!dialect.recognises(*network)) network->refuse_as("a StyleGAN2 network");
    return *network;
  };
  importer.add_optional(members.generator, "G", kOnlyGenerates, [&] {
    importer.add_network("G.", dialect.read_generator(recognised(members.generator)).arrays,
                         generator_shapes);
  });
  importer.add_optional(members.discriminator, "D", kOnlyGenerates, [&] {
    const Network<DiscriminatorSpec> discriminator =
        dialect.read_discriminator(recognised(members.discriminator));
    if (discriminator.image != averaged.image)
      throw UserError("it is for other pictures or labels than the generator");
    importer.add_network("D.", discriminator.arrays, stylegan2::shapes_of(image, discriminator.spec));
    architecture.discriminator = discriminator.spec;
  });
  importer.add_optional(members.augment_pipe, "augment_pipe", "Only its ADA strength is lost.", [&] {
    for (const auto& [name, array] : module_arrays(*members.augment_pipe))
      importer.add("augment_pipe." + io::pickle::printable(name), array);
  });
  PickledModel model{std::string(dialect.origin(*members.averaged)), architecture,
                     std::move(importer.tensors)};
  model.warnings = std::move(importer.warnings);
  if (members.data != nullptr && members.data->kind == Value::Kind::kDict) {
    const Value* const path = members.data->find("path");
    const Value* const xflip = members.data->find("xflip");
    if (path != nullptr && path->kind == Value::Kind::kString) model.data_path = path->string;
    model.is_data_mirrored = xflip != nullptr && xflip->number != 0;
  }
  return model;
}

}  // namespace
}  // namespace pickled

PickledModel parse_pickled_model(std::string_view contents, std::string_view name) {
  io::pickle::ForeignNames foreign;
  const auto line = [&](const std::string& warning) { return fmt::format("{} {}", name, warning); };
  try {
    PickledModel model = pickled::parse(contents, foreign);
    if (const auto warning = foreign.warning()) model.warnings.insert(model.warnings.begin(), *warning);
    std::ranges::transform(model.warnings, model.warnings.begin(), line);
    return model;
  } catch (const Error& error) {
    const std::string_view reason = error.what();
    const bool broken =
        reason.starts_with("it is cut off") || reason.starts_with("it is damaged") || reason == "it is empty";
    const std::optional<std::string> warning = foreign.warning();
    throw UserError("Cannot load {}: {}.{}{}", name, reason, broken ? " Copy or download it again." : "",
                    warning ? "\n" + Message{Severity::kWarning, line(*warning)}.shown() : "");
  }
}

}  // namespace topgan::networks
