// cuBLAS and cuDNN, as far as LibTorch's host code needs them. They compute nothing: operators.cpp does.
#include "tests/mock_gpu/device/blas.h"

#include <algorithm>

#include "tests/mock_gpu/device/cards.h"
#include "tests/mock_gpu/device/graphs.h"
#include "tests/mock_gpu/device/report.h"
#include "tests/mock_gpu/device/streams.h"

using namespace topgan::mock;  // NOLINT(google-build-using-namespace)

namespace {

// From the libraries' headers, whose declarations these shorter ones would contradict.
constexpr int kTf32MathMode = 3;        // CUBLAS_TF32_TENSOR_OP_MATH
constexpr int kTf32ComputeType = 77;    // CUBLAS_COMPUTE_32F_FAST_TF32
constexpr int kHeuristicResults = 202;  // CUDNN_ATTR_ENGINEHEUR_RESULTS
constexpr int kInt64 = 3;               // CUDNN_TYPE_INT64

struct Handle {
  cudaStream_t stream = nullptr;
  int math_mode = 0;
};

// The real ones allocate.
int make_handle(Handle** handle, const char* call) {
  open_context();
  check_outside_capture(call);
  *handle = new Handle;
  return 0;
}

int launch(const Handle& handle, const char* call) {
  if (!is_muted) violation(text("the mock has no values for ", call));
  last_product_allowed_tf32 = (handle.math_mode & 0xF) == kTf32MathMode;
  count_launch(handle.stream, call);
  return 0;
}

template <class T, class Value>
int give(T* result, Value value) {
  *result = value;
  return 0;
}

Handle plain_descriptor, tf32_descriptor{.math_mode = kTf32MathMode};

}  // namespace

#define SUCCEEDS(name) \
  int name() { return 0; }
#define DESCRIBES(name) \
  int name(void** descriptor) { return give(descriptor, &plain_descriptor); }
#define LAUNCHES(name) \
  int name(const Handle* handle) { return launch(*handle, #name); }

// NOLINTBEGIN(readability-identifier-naming): the libraries' names.
extern "C" {

int cublasCreate_v2(Handle** handle) { return make_handle(handle, "cublasCreate"); }
int cublasSetStream_v2(Handle* handle, cudaStream_t stream) { return give(&handle->stream, stream); }
int cublasSetMathMode(Handle* handle, int mode) { return give(&handle->math_mode, mode); }
int cublasGetMathMode(const Handle* handle, int* mode) { return give(mode, handle->math_mode); }
int cublasGetPointerMode_v2(const Handle*, int* mode) { return give(mode, 0); }
SUCCEEDS(cublasDestroy_v2);
SUCCEEDS(cublasSetPointerMode_v2);
SUCCEEDS(cublasSetWorkspace_v2);
LAUNCHES(cublasSgemm_v2);
LAUNCHES(cublasDgemm_v2);
LAUNCHES(cublasGemmEx);
LAUNCHES(cublasSgemmEx);
LAUNCHES(cublasSgemmStridedBatched);
LAUNCHES(cublasDgemmStridedBatched);
LAUNCHES(cublasGemmStridedBatchedEx);
LAUNCHES(cublasSgemv_v2);
LAUNCHES(cublasDgemv_v2);
LAUNCHES(cublasSdot_v2);
LAUNCHES(cublasDdot_v2);
LAUNCHES(cublasDotEx);

int cublasLtMatmulDescCreate(Handle** descriptor, int compute_type) {
  return give(descriptor, compute_type == kTf32ComputeType ? &tf32_descriptor : &plain_descriptor);
}
SUCCEEDS(cublasLtMatmulDescSetAttribute);
SUCCEEDS(cublasLtMatmulDescDestroy);
DESCRIBES(cublasLtMatrixLayoutCreate);
SUCCEEDS(cublasLtMatrixLayoutSetAttribute);
SUCCEEDS(cublasLtMatrixLayoutDestroy);
DESCRIBES(cublasLtMatmulPreferenceCreate);
SUCCEEDS(cublasLtMatmulPreferenceSetAttribute);
SUCCEEDS(cublasLtMatmulPreferenceDestroy);
int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void*, int* found) {
  return give(found, 1);
}
int cublasLtMatmul(void*, const Handle* descriptor, void*, void*, void*, void*, void*, void*, void*, void*,
                   void*, void*, void*, void*, size_t, cudaStream_t stream) {
  return launch({stream, descriptor->math_mode}, "cublasLtMatmul");
}

int cudnnCreate(Handle** handle) { return make_handle(handle, "cudnnCreate"); }
int cudnnSetStream(Handle* handle, cudaStream_t stream) { return give(&handle->stream, stream); }
int cudnnGetStream(const Handle* handle, cudaStream_t* stream) { return give(stream, handle->stream); }
int cudnnBackendCreateDescriptor(int, void** descriptor) { return give(descriptor, &plain_descriptor); }
SUCCEEDS(cudnnBackendSetAttribute);
SUCCEEDS(cudnnBackendFinalize);
SUCCEEDS(cudnnBackendDestroyDescriptor);
LAUNCHES(cudnnBackendExecute);
LAUNCHES(cudnnBatchNormalizationForwardInference);
// Every convolution has one engine, without notes, knobs or a workspace.
int cudnnBackendGetAttribute(void*, int attribute, int type, int64_t room, int64_t* elements, void* values) {
  if (elements != nullptr) *elements = attribute == kHeuristicResults || type == kInt64 ? 1 : 0;
  if (values != nullptr && type == kInt64) std::fill_n(static_cast<int64_t*>(values), room, 0);
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
