// NCCL's all-reduce through shared memory. As the real one does, a call returns at once, and its stream waits
// for the other ranks, for ever if one has died. All must make the same calls, each from a card of its own.
#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <span>

#include "tests/mock_gpu/device/cards.h"
#include "tests/mock_gpu/device/memory.h"
#include "tests/mock_gpu/device/report.h"
#include "tests/mock_gpu/device/streams.h"

using namespace topgan::mock;  // NOLINT(google-build-using-namespace)

namespace {

constexpr size_t kChunkBytes = 1 << 20;

struct Slot {
  std::atomic<uint64_t> arrivals;
  int card;
  char call[128];
  alignas(64) char data[kChunkBytes];
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): NCCL's
// names.
struct ncclComm {
  int rank;
  std::span<Slot> slots;
  std::atomic<bool> is_aborted = false;
  Event last_call;

  void barrier() const {
    const uint64_t arrivals = ++slots[rank].arrivals;
    for (const Slot& other : slots) {
      while (other.arrivals < arrivals && !is_aborted) usleep(200);
    }
  }

  void agree_on(const std::string& call) const {
    std::snprintf(slots[rank].call, sizeof(Slot::call), "%s", call.c_str());
    barrier();
    for (const Slot& other : slots) {
      if (call != other.call && !is_aborted) violation(text("NCCL: ", call, " meets ", other.call));
    }
    barrier();
  }

  template <class T>
  void sum(const void* source, void* target, size_t elements) const {
    for (size_t first = 0; first < elements; first += kChunkBytes / sizeof(T)) {
      const size_t length = std::min(elements - first, kChunkBytes / sizeof(T));
      std::copy_n(bytes_of(source) + first * sizeof(T), length * sizeof(T), slots[rank].data);
      barrier();
      T* const sums = reinterpret_cast<T*>(bytes_of(target)) + first;
      std::fill_n(sums, length, 0);
      for (const Slot& slot : slots)
        std::transform(sums, sums + length, reinterpret_cast<const T*>(slot.data), sums, std::plus());
      barrier();
    }
  }
};

extern "C" {

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  std::snprintf(id->internal, sizeof(id->internal), "/mockgpu-%d-%u", getpid(), std::random_device()());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* result, int size, ncclUniqueId id, int rank, ncclConfig_t*) {
  open_context();
  const int file = shm_open(id.internal, O_RDWR | O_CREAT, 0600);
  if (file < 0 || ftruncate(file, size * sizeof(Slot)) != 0) return ncclSystemError;
  void* shared = mmap(nullptr, size * sizeof(Slot), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (shared == MAP_FAILED) return ncclSystemError;
  const ncclComm* group = *result = new ncclComm{rank, std::span(static_cast<Slot*>(shared), size)};
  group->slots[rank].card = card_of(current_device);
  group->barrier();
  shm_unlink(id.internal);
  if (std::ranges::count(group->slots, card_of(current_device), &Slot::card) > 1)
    violation("NCCL: two ranks are on one card");
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* source, void* target, size_t elements, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t group, cudaStream_t stream) {
  if (op != ncclSum || (type != ncclFloat && type != ncclDouble))
    violation("the mock's NCCL only adds floats and doubles");
  const size_t bytes = elements * (type == ncclFloat ? sizeof(float) : sizeof(double));
  const auto run = [=] {
    group->agree_on(text("an all-reduce of ", elements, type == ncclFloat ? " floats" : " doubles"));
    if (bytes > value_limit()) return;
    type == ncclFloat ? group->sum<float>(source, target, elements)
                      : group->sum<double>(source, target, elements);
  };
  count_launch(stream, "ncclAllReduce");
  wait(stream, group->last_call);  // A communicator's calls run in order, whatever their streams.
  submit(stream, {"ncclAllReduce", {{source, bytes, false}, {target, bytes, true}}, run, true});
  record(group->last_call, stream);
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t group) {
  synchronize(group->last_call);
  group->agree_on("ncclCommFinalize");
  return ncclSuccess;
}
ncclResult_t ncclCommAbort(ncclComm_t group) {
  group->is_aborted = true;
  return ncclSuccess;
}
ncclResult_t ncclCommDestroy(ncclComm_t) { return ncclSuccess; }
ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* error) { return *error = ncclSuccess; }
ncclResult_t ncclGroupStart() { return ncclSuccess; }
ncclResult_t ncclGroupEnd() { return ncclSuccess; }
const char* ncclGetLastError(ncclComm_t) { return "the mock's shared memory could not be made"; }

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
