#pragma once

#include "io/dataset/pictures.h"

namespace topgan::training {

// Little landscapes that are drawn on demand: a sunset over two hills. Bold shapes in usual places and one
// palette, so that a tiny network learns them within minutes. With labels, day and night are two more
// classes.
std::unique_ptr<io::Pictures> make_demo_set(const io::PictureOptions& options);

}  // namespace topgan::training
