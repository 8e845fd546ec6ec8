// The archives in which CIFAR-10 and MNIST are published, each seen as a tree of PNGs with a dataset.json.
#pragma once

#include <optional>

#include "io/file_tree.h"

namespace topgan::data {

// cifar-10-python.tar.gz or cifar-10-binary.tar.gz: the training batches.
std::unique_ptr<io::FileTree> open_cifar10(const std::filesystem::path& path);

// For …-images-idx3-ubyte[.gz], the …-labels-idx1-ubyte[.gz] that belongs beside it; nothing for other names.
std::optional<std::filesystem::path> mnist_labels_of(const std::filesystem::path& images);

// MNIST or a set of its form, such as Fashion-MNIST. The pictures get a black border up to a power of two.
std::unique_ptr<io::FileTree> open_mnist(const std::filesystem::path& images,
                                         const std::filesystem::path& labels);

}  // namespace topgan::data
