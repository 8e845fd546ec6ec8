// The calls of libcuda and NVML, which LibTorch opens by name.
#include <cuda.h>

#include "tests/mock_gpu/device/cards.h"
#include "tests/mock_gpu/device/memory.h"
#include "tests/mock_gpu/device/report.h"
#include "tests/mock_gpu/device/streams.h"

using namespace topgan::mock;  // NOLINT(google-build-using-namespace)

namespace {

template <class T, class Value>
CUresult give(T* result, Value value) {
  *result = value;
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): CUDA's
// names.
extern "C" {

CUresult cuGetErrorString(CUresult, const char** words) { return give(words, "an error of the mock driver"); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice) { return give(value, 0); }
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned*, int* is_active) {
  return give(is_active, has_context(device));
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  open_context();
  return give(context, reinterpret_cast<CUcontext>(&current_device));
}

// For the kernels that LibTorch compiles with NVRTC.
CUresult cuModuleLoadData(CUmodule*, const void*) { return CUDA_SUCCESS; }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char*) {
  return give(function, reinterpret_cast<CUfunction>(&current_device));
}
CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        CUstream stream, void**, void**) {
  if (!is_muted) violation("the mock has no values for a kernel from NVRTC");
  count_launch(stream, "a kernel");
  return CUDA_SUCCESS;
}

// For the allocator's expandable segments. A handle is its size.
CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t, CUdeviceptr, unsigned long long) {
  open_context();
  return give(address, number_of(reserve_segment(bytes)));
}
CUresult cuMemAddressFree(CUdeviceptr address, size_t) {
  release_segment(address_of(address));
  return CUDA_SUCCESS;
}
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes, const CUmemAllocationProp*,
                     unsigned long long) {
  return take_memory(bytes) ? give(handle, bytes) : CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  give_back_memory(handle);
  return CUDA_SUCCESS;
}
CUresult cuMemMap(CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long) {
  return CUDA_SUCCESS;
}
CUresult cuMemUnmap(CUdeviceptr, size_t) { return CUDA_SUCCESS; }
CUresult cuMemSetAccess(CUdeviceptr, size_t, const CUmemAccessDesc*, size_t) {
  return setting("VIRTUAL_MEMORY", 1, current_device) != 0 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

int nvmlInit_v2() { return 0; }
int nvmlDeviceGetHandleByPciBusId_v2() { return 0; }
int nvmlDeviceGetComputeRunningProcesses(void*, unsigned* processes) { return give(processes, 0); }
int nvmlDeviceGetNvLinkRemoteDeviceType() { return 0; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2() { return 0; }
int nvmlDeviceGetGpuFabricInfoV() { return 0; }
int nvmlSystemGetCudaDriverVersion_v2(int* version) { return give(version, CUDA_VERSION); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
