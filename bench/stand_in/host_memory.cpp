#include "bench/stand_in/host_memory.h"

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <mutex>

namespace topgan::bench {
namespace {

c10::Device the_device() { return {kStandIn, 0}; }

// All work is done by the time that its call returns, so streams and events have nothing to order.
struct Guard : c10::impl::NoOpDeviceGuardImpl<kStandIn> {
  static c10::Stream stream() { return c10::Stream(c10::Stream::DEFAULT, the_device()); }

  c10::Device exchangeDevice(c10::Device /*device*/) const override { return the_device(); }
  c10::Device getDevice() const override { return the_device(); }
  c10::Stream getStream(c10::Device /*device*/) const noexcept override { return stream(); }
  c10::Stream getDefaultStream(c10::Device /*device*/) const override { return stream(); }
  c10::Stream getNewStream(c10::Device /*device*/, int /*priority*/) const override { return stream(); }
  c10::Stream exchangeStream(c10::Stream /*stream*/) const noexcept override { return stream(); }
  void record(void** /*event*/, const c10::Stream& /*stream*/, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

struct Hooks : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  c10::Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
};

std::mutex usage_mutex;
int64_t bytes_in_use = 0;
int64_t peak_bytes = 0;

void change_usage(int64_t bytes) {
  const std::scoped_lock lock(usage_mutex);
  bytes_in_use += bytes;
  peak_bytes = std::max(peak_bytes, bytes_in_use);
}

// The device's storage owns the CPU's, which owns the memory.
struct Allocation {
  c10::Storage host;
  int64_t bytes;
};

c10::DataPtr pointer_into(const c10::Storage& host) {
  const auto bytes = static_cast<int64_t>(host.nbytes());
  change_usage(bytes);
  const auto release = [](void* context) {
    const std::unique_ptr<Allocation> allocation(static_cast<Allocation*>(context));
    change_usage(-allocation->bytes);
  };
  return {host.mutable_data(), new Allocation{host, bytes}, release, the_device()};
}

const c10::Storage& host_storage(const c10::Storage& device) {
  return static_cast<const Allocation*>(device.data_ptr().get_context())->host;
}

void copy_geometry(const at::Tensor& target, const at::Tensor& source) {
  target.unsafeGetTensorImpl()->set_sizes_and_strides(source.sizes(), source.strides(),
                                                      source.storage_offset());
}

at::Tensor tensor_like(const at::Tensor& model, c10::Storage storage, c10::DispatchKey key) {
  at::Tensor tensor =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(key), model.dtype());
  copy_geometry(tensor, model);
  return tensor;
}

}  // namespace

void register_device() {
  static Guard guard;
  static Hooks hooks;
  c10::register_privateuse1_backend("standin");
  c10::impl::registerDeviceGuard(kStandIn, &guard);
  at::RegisterPrivateUse1HooksInterface(&hooks);
}

int64_t take_peak_bytes() {
  const std::scoped_lock lock(usage_mutex);
  return std::exchange(peak_bytes, bytes_in_use);
}

at::Tensor on_host(const at::Tensor& device_tensor) {
  return tensor_like(device_tensor, host_storage(device_tensor.storage()), c10::DispatchKey::CPU);
}

at::Tensor on_device(const at::Tensor& host_tensor, const c10::Storage& shared) {
  const c10::Storage& host = host_tensor.storage();
  return tensor_like(
      host_tensor,
      shared ? shared : c10::Storage(c10::Storage::use_byte_size_t(), host.nbytes(), pointer_into(host)),
      c10::DispatchKey::PrivateUse1);
}

void follow(const at::Tensor& device_tensor, const at::Tensor& host_tensor) {
  const c10::Storage& storage = device_tensor.storage();
  TORCH_CHECK(host_storage(storage).is_alias_of(host_tensor.storage()),
              "the stand-in device can't swap storages");
  if (storage.nbytes() != host_tensor.storage().nbytes()) {
    storage.set_data_ptr_noswap(pointer_into(host_tensor.storage()));
    storage.set_nbytes(host_tensor.storage().nbytes());
  }
  copy_geometry(device_tensor, host_tensor);
}

}  // namespace topgan::bench
