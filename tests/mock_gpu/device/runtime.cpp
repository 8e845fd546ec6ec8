// The calls of libcudart that LibTorch and the project make.
#include <cxxabi.h>
#include <dlfcn.h>

#include <cstring>
#include <memory>
#include <unordered_map>
#include <utility>

#include "tests/mock_gpu/device/cards.h"
#include "tests/mock_gpu/device/graphs.h"
#include "tests/mock_gpu/device/kernels.h"
#include "tests/mock_gpu/device/memory.h"
#include "tests/mock_gpu/device/report.h"
#include "tests/mock_gpu/device/streams.h"

namespace topgan::mock {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
thread_local cudaLaunchConfig_t pushed_launch;

cudaError_t fail(cudaError_t error) { return last_error = error; }

template <class T, class Value>
cudaError_t give(T* result, Value value) {
  if (result != nullptr) *result = value;
  return cudaSuccess;
}

struct KernelNames : std::unordered_map<const void*, const char*> {};

std::string name_of(const void* kernel) {
  const char* mangled = global<KernelNames>().at(kernel);
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr),
                                                    std::free);
  return name ? name.get() : mangled;
}

Event& event_of(cudaEvent_t handle) { return *reinterpret_cast<Event*>(handle); }
Graph* graph_of(void* handle) { return static_cast<Graph*>(handle); }

cudaError_t launch(const cudaLaunchConfig_t& config, const void* kernel, void** arguments) {
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  if (threads == 0 || threads > 1024 || block.z > 64 || grid.x - 1 >= INT32_MAX || grid.y - 1 >= 65535 ||
      grid.z - 1 >= 65535) {
    violation("a launch beyond CUDA's limits, of " + name_of(kernel));
  }
  if (is_muted) {
    count_launch(config.stream, "a kernel");
  } else {
    submit_kernel(name_of(kernel), arguments[0], config.stream);
  }
  return cudaSuccess;
}

cudaDeviceProp properties(int device) {
  const int capability = compute_capability(device);
  cudaDeviceProp card{};
  std::snprintf(card.name, sizeof(card.name), "Mock GPU sm_%d", capability);
  card.pciBusID = card_of(device) + 1;
  card.uuid.bytes[0] = static_cast<char>(card.pciBusID);
  card.major = capability / 10;
  card.minor = capability % 10;
  card.totalGlobalMem = total_memory(device);
  card.multiProcessorCount = capability < 80 ? 40 : 132;
  card.warpSize = 32;
  card.maxThreadsPerBlock = card.maxThreadsDim[0] = card.maxThreadsDim[1] = 1024;
  card.maxThreadsDim[2] = 64;
  card.maxGridSize[0] = INT32_MAX;
  card.maxGridSize[1] = card.maxGridSize[2] = 65535;
  card.maxThreadsPerMultiProcessor = capability < 80 ? 1024 : 2048;
  card.maxBlocksPerMultiProcessor = 16;
  card.regsPerBlock = card.regsPerMultiprocessor = 65536;
  card.sharedMemPerBlock = 48 << 10;
  card.sharedMemPerBlockOptin = card.sharedMemPerMultiprocessor = (capability < 80 ? 64 : 227) << 10;
  card.l2CacheSize = 4 << 20;
  card.unifiedAddressing = 1;
  return card;
}

// Only programs that have LibTorch get the part that needs it: at their start, or for Python at its first
// question about CUDA.
[[gnu::constructor]] void load_operators() {
  if (dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return;
  if (dlopen(MOCKGPU_OPERATORS, RTLD_LAZY) == nullptr) violation(text("the mock is incomplete: ", dlerror()));
}

}  // namespace
}  // namespace topgan::mock

using namespace topgan::mock;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): CUDA's
// names.
extern "C" {

// What nvcc's host code calls.
void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar() {}
void __cudaRegisterFunction(void**, const char* kernel, char*, const char* name) {
  global<KernelNames>()[kernel] = name;
}
cudaError_t __cudaGetKernel(const void** handle, const void* kernel) { return give(handle, kernel); }
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  pushed_launch = {grid, block, shared, stream};
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, cudaStream_t* stream) {
  *grid = pushed_launch.gridDim;
  *block = pushed_launch.blockDim;
  *shared = pushed_launch.dynamicSmemBytes;
  return give(stream, pushed_launch.stream);
}
cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t shared,
                               cudaStream_t stream) {
  return launch({grid, block, shared, stream}, kernel, arguments);
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  return launch(*config, kernel, arguments);
}
cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute, int) { return cudaSuccess; }
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  attributes->maxThreadsPerBlock = 1024;
  attributes->numRegs = 32;
  attributes->ptxVersion = attributes->binaryVersion = compute_capability(current_device);
  return cudaSuccess;
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int, size_t,
                                                                   unsigned) {
  return give(blocks, 2);
}

// Devices.
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }
cudaError_t cudaGetDeviceCount(int* devices) {
  load_operators();
  *devices = device_count();
  return *devices > 0 ? cudaSuccess : fail(cudaErrorNoDevice);
}
cudaError_t cudaGetDevice(int* device) { return give(device, current_device); }
cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= device_count()) return fail(cudaErrorInvalidDevice);
  current_device = device;
  open_context();
  return cudaSuccess;
}
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* card, int device) {
  return give(card, properties(device));
}
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const cudaDeviceProp card = properties(device);
  const std::map<cudaDeviceAttr, int64_t> values = {
      {cudaDevAttrComputeMode, setting("COMPUTE_MODE", cudaComputeModeDefault, device)},
      {cudaDevAttrComputeCapabilityMajor, card.major},
      {cudaDevAttrComputeCapabilityMinor, card.minor},
      {cudaDevAttrMultiProcessorCount, card.multiProcessorCount},
      {cudaDevAttrMaxThreadsPerMultiProcessor, card.maxThreadsPerMultiProcessor},
      {cudaDevAttrMaxThreadsPerBlock, card.maxThreadsPerBlock},
      {cudaDevAttrWarpSize, card.warpSize},
      {cudaDevAttrMaxGridDimX, card.maxGridSize[0]},
      {cudaDevAttrMaxSharedMemoryPerBlock, card.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, card.sharedMemPerBlockOptin}};
  if (!values.contains(attribute)) violation(text("the mock lacks device attribute ", attribute));
  return give(value, values.at(attribute));
}
cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int device) {
  std::snprintf(id, length, "0000:%02x:00.0", properties(device).pciBusID);
  return cudaSuccess;
}
cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return give(can, 0); }
cudaError_t cudaDeviceSynchronize() {
  synchronize_device("cudaDeviceSynchronize");
  return cudaSuccess;
}

// Memory.
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  open_context();
  give(free, free_memory());
  return give(total, total_memory(current_device));
}
cudaError_t cudaMalloc(void** address, size_t bytes) {
  open_context();
  check_outside_capture("cudaMalloc");
  return take_memory(bytes) ? give(address, reserve_segment(bytes)) : fail(cudaErrorMemoryAllocation);
}
cudaError_t cudaFree(void* address) {
  synchronize_device("cudaFree");
  if (address != nullptr) give_back_memory(release_segment(address));
  return cudaSuccess;
}
cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned) {
  constexpr size_t kPage = 4096;
  open_context();
  check_outside_capture("cudaHostAlloc");
  *address = std::aligned_alloc(kPage, (bytes + kPage - 1) / kPage * kPage);
  pin(*address, bytes);
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* address) {
  synchronize_device("cudaFreeHost");
  unpin(address);
  std::free(address);
  return cudaSuccess;
}
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  *attributes = {.type = is_pinned(address) ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered,
                 .device = current_device};
  if (is_on_device(address)) attributes->type = cudaMemoryTypeDevice;
  return cudaSuccess;
}
cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  copy(target, source, bytes, stream);
  return cudaSuccess;
}
cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t stream) {
  count_launch(stream, "a memset");
  if (!is_muted && bytes > 0)
    submit(stream,
           {"a memset", {{target, bytes, true}}, [=] { std::memset(bytes_of(target), value, bytes); }});
  return cudaSuccess;
}

// Streams and events.
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  open_context();
  give(least, 0);
  return give(greatest, -5);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  if (flags != cudaStreamNonBlocking) violation("the mock has no streams that wait for the default one");
  return give(stream, make_stream());
}
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  synchronize(stream);
  return cudaSuccess;
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  wait(stream, event_of(event));
  return cudaSuccess;
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  open_context();
  return give(event, reinterpret_cast<cudaEvent_t>(new Event{(flags & cudaEventDisableTiming) == 0}));
}
cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete &event_of(event);
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  record(event_of(event), stream);
  return cudaSuccess;
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  return cudaEventRecord(event, stream);
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return query(event_of(event)) ? cudaSuccess : cudaErrorNotReady;
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  synchronize(event_of(event));
  return cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  for (const Event* event : {&event_of(start), &event_of(stop)}) {
    if (!event->has_timing || !event->is_recorded) return fail(cudaErrorInvalidResourceHandle);
    if (!host_has_seen(*event)) return fail(cudaErrorNotReady);
  }
  return give(milliseconds,
              std::chrono::duration<float, std::milli>(event_of(stop).time - event_of(start).time).count());
}

// Graphs.
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, thread_capture_mode);
  return cudaSuccess;
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  begin_capture(stream, mode);
  return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return give(graph, reinterpret_cast<cudaGraph_t>(new Graph(end_capture(stream))));
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return give(status, capture_id(stream) != 0 ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone);
}
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t*, const cudaGraphNode_t**,
                                     const cudaGraphEdgeData**, size_t*) {
  give(id, capture_id(stream));
  return cudaStreamIsCapturing(stream, status);
}
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t*, size_t* nodes) {
  return give(nodes, graph_of(graph)->launches);
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* instance, cudaGraph_t graph, unsigned long long) {
  return give(instance, reinterpret_cast<cudaGraphExec_t>(new Graph(*graph_of(graph))));
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  replay(*graph_of(instance), stream);
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph_of(graph);
  return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  delete graph_of(instance);
  return cudaSuccess;
}

// LibTorch asks for many more of the driver's functions than it calls.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult* result) {
  void (*const missing)() = [] { violation("the mock lacks a call of the driver"); };
  void* const own = dlsym(RTLD_DEFAULT, name);
  *function = own != nullptr ? own : reinterpret_cast<void*>(missing);
  return give(result, cudaDriverEntryPointSuccess);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
