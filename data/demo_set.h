#pragma once

#include "data/pictures.h"

namespace topgan::data {

// Little landscapes that are drawn on demand: a sunset over two hills. Bold shapes in usual places and one
// palette, so that a tiny network learns them within minutes. With labels, day and night are two more
// classes.
std::unique_ptr<Pictures> make_demo_set(const PictureOptions& options);

}  // namespace topgan::data
