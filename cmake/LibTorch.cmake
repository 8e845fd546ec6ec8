# Finds LibTorch and, if it was built for CUDA and nvcc is present, the toolkit.
# Defines the target topgan::libtorch and the variable TOPGAN_WITH_CUDA.
#
# LibTorch's own package file demands a CUDA toolkit even for a CPU build and ignores
# CMAKE_CUDA_ARCHITECTURES, so the few libraries that are needed are imported here.

set(TORCH_ROOT "$ENV{TORCH_ROOT}" CACHE PATH "LibTorch: the folder that holds include/ and lib/")
if(NOT TORCH_ROOT)
  execute_process(
    COMMAND python3 -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE python_torch OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(TORCH_ROOT "${python_torch}" CACHE PATH "" FORCE)
endif()
if(NOT EXISTS "${TORCH_ROOT}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "LibTorch was not found. Set TORCH_ROOT to the folder that holds lib/libtorch_cpu.so, "
                      "or use ./run build, which installs it.")
endif()

add_library(topgan::libtorch INTERFACE IMPORTED GLOBAL)
target_include_directories(topgan::libtorch INTERFACE
  ${TORCH_ROOT}/include ${TORCH_ROOT}/include/torch/csrc/api/include)
target_compile_definitions(topgan::libtorch INTERFACE USE_DISTRIBUTED USE_C10D_GLOO)
# Without OpenMP, at::parallel_for silently runs on one thread.
target_link_libraries(topgan::libtorch INTERFACE
  ${TORCH_ROOT}/lib/libtorch_cpu.so ${TORCH_ROOT}/lib/libc10.so OpenMP::OpenMP_CXX Threads::Threads)

set(TOPGAN_WITH_CUDA OFF)
if(NOT TOPGAN_CUDA)
  set(cpu_only_reason "TOPGAN_CUDA is off")
elseif(NOT EXISTS ${TORCH_ROOT}/lib/libtorch_cuda.so)
  set(cpu_only_reason "the LibTorch in ${TORCH_ROOT} has no CUDA")
else()
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(TOPGAN_WITH_CUDA ON)
  else()
    set(cpu_only_reason "nvcc was not found")
  endif()
endif()

if(NOT TOPGAN_WITH_CUDA)
  message(NOTICE "topgan: this build is CPU-only, because ${cpu_only_reason}.")
  return()
endif()

if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

# ProcessGroupNCCL's layout depends on the NCCL version, so the header beside the wheel comes first.
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${TORCH_ROOT}/../nvidia/nccl/include ${TORCH_ROOT}/include
          ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
target_include_directories(topgan::libtorch INTERFACE ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(topgan::libtorch INTERFACE TOPGAN_WITH_CUDA USE_C10D_NCCL)
# libtorch_cuda registers its kernels when it is loaded, so it must stay linked even if no symbol is used.
target_link_libraries(topgan::libtorch INTERFACE
  -Wl,--push-state,--no-as-needed ${TORCH_ROOT}/lib/libtorch_cuda.so -Wl,--pop-state
  ${TORCH_ROOT}/lib/libc10_cuda.so CUDA::cudart)
