// Preloaded into a command, this compiles a kernel with the library in $NVRTC, as LibTorch would on a GPU.
// It prints the path of the builtins that NVRTC found, and ends the process.
#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

int print_if_builtins(dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
  if (std::strstr(library->dlpi_name, "libnvrtc-builtins") != nullptr) std::puts(library->dlpi_name);
  return 0;
}

[[gnu::constructor]] void compile_a_kernel() {
  void* const nvrtc = dlopen(std::getenv("NVRTC"), RTLD_NOW);
  if (nvrtc == nullptr) {
    std::puts(dlerror());
    std::exit(1);
  }
  using Create = int(void**, const char*, const char*, int, const char* const*, const char* const*);
  using Compile = int(void*, int, const char* const*);
  void* program = nullptr;
  reinterpret_cast<Create*>(dlsym(nvrtc, "nvrtcCreateProgram"))(&program, "__global__ void kernel() {}",
                                                                "kernel.cu", 0, nullptr, nullptr);
  const int status = reinterpret_cast<Compile*>(dlsym(nvrtc, "nvrtcCompileProgram"))(program, 0, nullptr);
  if (status != 0) std::printf("nvrtcResult %d\n", status);
  dl_iterate_phdr(print_if_builtins, nullptr);
  std::fflush(stdout);
  std::_Exit(status);
}

}  // namespace
