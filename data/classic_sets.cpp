#include "data/classic_sets.h"

#include <archive_entry.h>
#include <fcntl.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <utility>

#include "io/files.h"
#include "io/image.h"
#include "io/pickle/array.h"
#include "io/pickle/reader.h"
#include "io/tar/stream.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;

using io::tar::Stream;

// Hands `take` the name and contents of each entry. They are unpacked into memory, up to a limit.
void unpack(const fs::path& path, Stream::Kind kind,
            const std::function<void(const fs::path& name, std::string contents)>& take) {
  constexpr uint64_t kHeaderBytes = 512;
  const io::tar::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw io::ReadError(path, std::error_code(errno, std::generic_category()));
  uint64_t unpacked = 0;
  const auto spend = [&](uint64_t bytes) {
    unpacked += bytes;
    if (unpacked > io::kMaxFileBytes)
      throw UserError("it unpacks to more than the limit of {} MiB", io::kMaxFileBytes >> 20);
  };
  Stream stream(file, kind);
  std::vector<char> block(1 << 16);
  while (archive_entry* entry = stream.next()) {
    spend(kHeaderBytes);
    const char* name = archive_entry_pathname(entry);
    std::string contents;
    while (const size_t count = stream.read(block)) {
      spend(count);
      contents.append(block.data(), count);
    }
    take(name != nullptr ? name : "", std::move(contents));
  }
}

// Without its compression, whose checksum is checked.
std::string read_whole(const fs::path& path) {
  std::string whole;
  unpack(path, Stream::Kind::kBytes,
         [&](const fs::path&, std::string contents) { whole = std::move(contents); });
  return whole;
}

class ClassicSet final : public io::FileTree {
 public:
  // `planes` holds each picture's channels one after another.
  ClassicSet(const std::vector<fs::path>& sources, const io::ImageShape& shape, std::string planes,
             std::string_view labels)
      : shape_(shape), planes_(std::move(planes)) {
    if (labels.size() > io::kMaxFiles) throw UserError("it is past the limit of {} pictures", io::kMaxFiles);
    if (planes_.size() != labels.size() * shape.bytes())
      throw UserError("its pictures and labels differ in number");
    for (const fs::path& source : sources) watch(source);
    std::vector<std::string> entries;
    for (size_t i = 0; i < labels.size(); ++i) {
      add({fmt::format("{:08}.png", i), static_cast<uint64_t>(shape.bytes())});
      entries.push_back(fmt::format("[\"{:08}.png\",{}]", i, static_cast<uint8_t>(labels[i])));
    }
    json_ = fmt::format("{{\"labels\":[{}]}}", join(entries, ","));
    add({"dataset.json", json_.size()});
  }

  std::string read_head(size_t file, size_t max_bytes) const override {
    return (file + 1 == files().size() ? json_ : io::encode_png(picture(file), io::PngCompression::kStored))
        .substr(0, max_bytes);
  }

 private:
  io::Image picture(size_t index) const {
    const auto side =
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max(shape_.width, shape_.height))));
    io::Image image({side, side, shape_.channels});
    const char* value = &planes_[index * shape_.bytes()];
    for (int64_t c = 0; c < shape_.channels; ++c) {
      for (int64_t y = 0; y < shape_.height; ++y) {
        for (int64_t x = 0; x < shape_.width; ++x) {
          image.at(x + ((side - shape_.width) / 2), y + ((side - shape_.height) / 2))[c] =
              static_cast<uint8_t>(*value++);
        }
      }
    }
    return image;
  }

  io::ImageShape shape_;
  std::string planes_;
  std::string json_;
};

constexpr io::ImageShape kCifarShape{32, 32, 3};

struct Batch {
  std::string planes;
  std::string labels;
};

// Each record is a label and a picture.
Batch parse_binary_batch(std::string_view records) {
  const auto record_size = static_cast<size_t>(1 + kCifarShape.bytes());
  if (records.size() % record_size != 0) throw UserError("a batch of it is cut off");
  Batch batch;
  for (; !records.empty(); records.remove_prefix(record_size)) {
    batch.labels += records.front();
    batch.planes += records.substr(1, record_size - 1);
  }
  return batch;
}

Batch parse_pickled_batch(std::string_view contents) {
  const io::pickle::Pickle file(contents);
  const io::pickle::Array data = io::pickle::array_of(file.root().at("data"));
  const auto& labels = file.root().at("labels").as_sequence();
  if (data.type != io::ElementType::kUint8 ||
      data.shape != std::vector{std::ssize(labels), kCifarShape.bytes()}) {
    throw UserError("a batch of it does not hold one 32x32 picture for each label");
  }
  Batch batch;
  for (const io::pickle::Value* label : labels) {
    if (label->as_integer() < 0 || label->as_integer() > 9)
      throw UserError("a label of it is not from 0 to 9");
    batch.labels += static_cast<char>(label->as_integer());
  }
  batch.planes.reserve(data.size());
  for (int64_t row = 0; row < data.shape[0]; ++row) {
    for (int64_t i = 0; i < data.shape[1]; ++i)
      batch.planes += data.bytes[data.offset + (row * data.strides[0]) + (i * data.strides[1])];
  }
  return batch;
}

// An IDX file of bytes: two zeros, the type 8, the number of axes, their big-endian extents, then the values.
std::pair<std::vector<int64_t>, std::string> read_idx(const fs::path& path, size_t axes) {
  std::string contents = read_whole(path);
  const size_t header_size = 4 + (4 * axes);
  if (contents.size() < header_size || !contents.starts_with(std::string{0, 0, 8, static_cast<char>(axes)})) {
    throw UserError("{} is not an IDX file of bytes", path.filename().string());
  }
  std::vector<int64_t> shape(axes);
  for (size_t i = 4; i < header_size; ++i)
    shape[(i / 4) - 1] = (shape[(i / 4) - 1] << 8) | static_cast<uint8_t>(contents[i]);
  contents.erase(0, header_size);
  return {shape, std::move(contents)};
}

}  // namespace

std::unique_ptr<io::FileTree> open_cifar10(const fs::path& path) try {
  std::map<std::string, Batch> batches;  // The archive has them in no order.
  read_whole(path);                      // Reading it as a tar stops before gzip's checksum.
  unpack(path, Stream::Kind::kAnyTar, [&](const fs::path& entry, const std::string& contents) {
    const std::string name = entry.filename();
    if (name.starts_with("data_batch_"))
      batches[name] = name.ends_with(".bin") ? parse_binary_batch(contents) : parse_pickled_batch(contents);
  });
  if (batches.empty()) throw UserError("it has no data_batch files");
  Batch all;
  for (auto& [name, batch] : batches) {
    all.planes += std::exchange(batch.planes, {});
    all.labels += batch.labels;
  }
  return std::make_unique<ClassicSet>(std::vector{path}, kCifarShape, std::move(all.planes), all.labels);
} catch (const Error& error) {
  rethrow_as(error, "Cannot read {} as CIFAR-10: {}.", path.string(), error.what());
}

std::optional<fs::path> mnist_labels_of(const fs::path& images) {
  std::string name = images.filename();
  if (!name.ends_with("ubyte") && !name.ends_with("ubyte.gz")) return {};
  // Some unpackers turn the hyphen into a dot.
  for (const char* separator : {"-", "."}) {
    const std::string part = fmt::format("images{}idx3-ubyte", separator);
    if (const size_t start = name.find(part); start != std::string::npos) {
      return images.parent_path() /
             name.replace(start, part.size(), fmt::format("labels{}idx1-ubyte", separator));
    }
  }
  return {};
}

std::unique_ptr<io::FileTree> open_mnist(const fs::path& images, const fs::path& labels) try {
  constexpr int64_t kLongestSide = 256;
  if (!fs::exists(labels)) throw UserError("its labels, {}, must lie beside it", labels.filename().string());
  auto [shape, pixels] = read_idx(images, 3);
  if (std::min(shape[1], shape[2]) < 1 || std::max(shape[1], shape[2]) > kLongestSide) {
    throw UserError("the sides of its pictures are not from 1 to {}", kLongestSide);
  }
  return std::make_unique<ClassicSet>(std::vector{images, labels}, io::ImageShape{shape[2], shape[1], 1},
                                      std::move(pixels), read_idx(labels, 1).second);
} catch (const Error& error) {
  rethrow_as(error, "Cannot read {} as MNIST: {}.", images.string(), error.what());
}

}  // namespace topgan::data
