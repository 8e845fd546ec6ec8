#include "data/classic_sets.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "io/files.h"
#include "io/image.h"
#include "io/pickle/array.h"
#include "io/pickle/reader.h"

namespace topgan::data {
namespace {

namespace fs = std::filesystem;

// The entries of a tar file, or a single file, gzipped or not. They are unpacked into memory, up to a limit.
class Unpacker {
 public:
  enum class Kind : uint8_t { kTar, kSingleFile };

  Unpacker(const fs::path& path, Kind kind) : file_(path), archive_(archive_read_new(), archive_read_free) {
    archive_read_support_filter_gzip(archive_.get());
    kind == Kind::kTar ? archive_read_support_format_tar(archive_.get())
                       : archive_read_support_format_raw(archive_.get());
    check(archive_read_open_memory(archive_.get(), file_.contents().data(), file_.contents().size()));
  }

  // The next entry's name and contents.
  std::optional<std::pair<std::string, std::string>> next() {
    constexpr uint64_t kHeaderBytes = 512;
    archive_entry* entry = nullptr;
    if (check(archive_read_next_header(archive_.get(), &entry)) == ARCHIVE_EOF) return {};
    spend(kHeaderBytes);
    const char* name = archive_entry_pathname(entry);
    std::pair<std::string, std::string> result(name != nullptr ? name : "", "");
    while (const int64_t count = check(archive_read_data(archive_.get(), block_.data(), block_.size()))) {
      if (count < 0) break;
      spend(count);
      result.second.append(block_.data(), count);
    }
    return result;
  }

 private:
  int64_t check(int64_t status) const {
    if (status >= ARCHIVE_WARN) return status;
    const char* reason = archive_error_string(archive_.get());
    throw UserError("it is cut off or damaged ({})", reason != nullptr ? reason : "no reason given");
  }

  void spend(uint64_t bytes) {
    unpacked_ += bytes;
    if (unpacked_ > io::kMaxFileBytes)
      throw UserError("it unpacks to more than the limit of {} MiB", io::kMaxFileBytes >> 20);
  }

  io::MappedFile file_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_;
  std::vector<char> block_ = std::vector<char>(1 << 16);
  uint64_t unpacked_ = 0;
};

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
  std::string contents =
      Unpacker(path, Unpacker::Kind::kSingleFile).next().value_or(std::pair("", "")).second;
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
  Unpacker tar(path, Unpacker::Kind::kTar);
  while (const auto entry = tar.next()) {
    const std::string name = fs::path(entry->first).filename();
    if (!name.starts_with("data_batch_")) continue;
    batches[name] =
        name.ends_with(".bin") ? parse_binary_batch(entry->second) : parse_pickled_batch(entry->second);
  }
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
