// The boundary between LibTorch and the kernels. For each op, a header of this folder has its arguments as a
// plain struct, and the arithmetic that its CPU and CUDA kernels share. Kernels see nothing else, so they
// compile in seconds, once per instruction set, and under the tests' CUDA emulator.
#pragma once

#include "ops/backend/adam.h"
#include "ops/backend/augment_parameters.h"
#include "ops/backend/blur_bias_act.h"
#include "ops/backend/conv2d.h"
#include "ops/backend/filtered_lrelu.h"
#include "ops/backend/pointwise.h"
#include "ops/backend/random.h"
#include "ops/backend/scale_weights.h"
#include "ops/backend/upfirdn2d.h"
#include "ops/backend/warp.h"

namespace topgan::ops {

using Stream = void*;  // A cudaStream_t. CPU kernels ignore it.

// The kernels of one kind of processor.
struct Backend {
  const char* name;
  PointwiseSplit (*pointwise_split)(const Pointwise&);
  int64_t (*blur_chunks)(const Upfirdn2d&);
  int64_t (*filtered_lrelu_tiles)(const FilteredLreluPass&);
  void (*pointwise)(const Pointwise&, Stream);
  void (*blur_bias_act)(const BlurBiasAct&, Stream);
  void (*filtered_lrelu)(const FilteredLreluPass&, Stream);
  void (*scale_weights)(const ScaleWeights&, Stream);
  void (*upfirdn2d)(const Upfirdn2d&, Stream);
  void (*warp)(const Warp&, Stream);
  void (*random_fill)(const RandomFill&, Stream);
  void (*adam_update)(const AdamUpdate&, Stream);
  void (*augment_parameters)(const AugmentParameters&, Stream);
  void (*convolution)(const Convolution&, Stream);  // Null where a library does better.
};

namespace plain {
extern const Backend kBackend;
}
namespace avx2 {
extern const Backend kBackend;
}
namespace avx512 {
extern const Backend kBackend;
}
namespace cuda {
extern const Backend kBackend;
}

// The build defines this for the sources of a backend, as the backend's namespace.
#ifdef TOPGAN_BACKEND
namespace TOPGAN_BACKEND {

PointwiseSplit pointwise_split(const Pointwise& args);
int64_t blur_chunks(const Upfirdn2d& args);
int64_t filtered_lrelu_tiles(const FilteredLreluPass& args);
void pointwise(const Pointwise& args, Stream stream);
void filtered_pointwise(const Pointwise& args, Stream stream);  // What pointwise does with a filter.
void blur_bias_act(const BlurBiasAct& args, Stream stream);
void filtered_lrelu(const FilteredLreluPass& args, Stream stream);
void scale_weights(const ScaleWeights& args, Stream stream);
void upfirdn2d(const Upfirdn2d& args, Stream stream);
void warp(const Warp& args, Stream stream);
void convolution(const Convolution& conv, Stream stream);

extern const Backend kBackend;

}  // namespace TOPGAN_BACKEND
#endif

}  // namespace topgan::ops
