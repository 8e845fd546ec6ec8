#pragma once

#include "networks/checkpoint/model.h"

namespace topgan::inference {

// Layer swapping (Pinkney and Adler 2020): `lower`, with the blocks of G_ema above the resolution `split`
// taken from `higher`. It has no training state. Throws UserError if those blocks don't fit, or there are
// none.
networks::Model blend(const networks::Model& lower, const networks::Model& higher, int64_t split);

}  // namespace topgan::inference
