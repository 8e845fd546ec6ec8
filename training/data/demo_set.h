#pragma once

#include "io/dataset/pictures.h"

namespace topgan::training {

// Little landscapes that are drawn on demand: a sun or moon over two hills, by day, at sunset or at night,
// which are its classes. Bold shapes in usual places, so that a tiny network learns them within minutes.
std::unique_ptr<io::Pictures> make_demo_set(const io::PictureOptions& options);

}  // namespace topgan::training
