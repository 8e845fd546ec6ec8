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
  # Failing that, the one that ./run has installed.
  file(GLOB cached_torch $ENV{XDG_CACHE_HOME}/topgan/torch-*[0-9]/torch $ENV{HOME}/.cache/topgan/torch-*[0-9]/torch)
  set(candidates ${cached_torch} ${python_torch})
  list(POP_BACK candidates found_torch)
  set(TORCH_ROOT "${found_torch}" CACHE PATH "" FORCE)
endif()
if(NOT EXISTS "${TORCH_ROOT}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "LibTorch was not found. Set TORCH_ROOT to the folder that holds lib/libtorch_cpu.so, "
                      "or use ./run build, which installs it.")
endif()

set(version_header ${TORCH_ROOT}/include/torch/headeronly/version.h)
if(EXISTS ${version_header})
  file(STRINGS ${version_header} torch_version REGEX "\"[0-9]+\\.[0-9]+" LIMIT_COUNT 1)
endif()
string(REGEX MATCH "[0-9.]+" torch_version "${torch_version}")
if("0${torch_version}" VERSION_LESS 2.10)
  message(FATAL_ERROR "The LibTorch in ${TORCH_ROOT} is older than 2.10. Set TORCH_ROOT to a newer one.")
endif()

# A process can hold only one OpenMP runtime of this name, and LibTorch's is the one that it was tested with.
if(EXISTS ${TORCH_ROOT}/lib/libgomp.so.1)
  set(OpenMP_gomp_LIBRARY ${TORCH_ROOT}/lib/libgomp.so.1 CACHE FILEPATH "" FORCE)
endif()
find_package(OpenMP REQUIRED COMPONENTS CXX)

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
    unset(CMAKE_CUDA_COMPILER CACHE)  # Look again next time.
  endif()
endif()

if(NOT TOPGAN_WITH_CUDA)
  message(NOTICE "topgan: this build is CPU-only, because ${cpu_only_reason}.")
  return()
endif()

# Those that the user names, else those of the GPUs present, else the common ones from the T4 on.
# The choice is not cached, since a notebook may get another card each day.
if(DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS})
elseif(NOT CMAKE_CUDA_ARCHITECTURES)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE capabilities RESULT_VARIABLE no_gpus ERROR_QUIET)
  string(REPLACE "." "" capabilities "${capabilities}")
  string(REGEX MATCHALL "[0-9]+" CMAKE_CUDA_ARCHITECTURES "${capabilities}")
  list(REMOVE_DUPLICATES CMAKE_CUDA_ARCHITECTURES)
  if(no_gpus OR NOT CMAKE_CUDA_ARCHITECTURES)
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

file(STRINGS ${TORCH_ROOT}/lib/libc10_cuda.so torch_cuda_major REGEX "^libcudart\\.so\\.[0-9]+$" LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+$" torch_cuda_major "${torch_cuda_major}")
if(torch_cuda_major AND NOT torch_cuda_major EQUAL CUDAToolkit_VERSION_MAJOR)
  message(FATAL_ERROR
    "The LibTorch in ${TORCH_ROOT} is for CUDA ${torch_cuda_major}, but nvcc is from CUDA ${CUDAToolkit_VERSION}. "
    "Set TORCH_ROOT to a LibTorch for CUDA ${CUDAToolkit_VERSION_MAJOR}, install the other toolkit, or build "
    "with -DTOPGAN_CUDA=OFF. See docs/building.md.")
endif()
message(STATUS "topgan: LibTorch ${torch_version}, CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")

# ProcessGroupNCCL's layout depends on the NCCL version, so the header beside the wheel comes first.
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${TORCH_ROOT}/../nvidia/nccl/include ${TORCH_ROOT}/include
          ${CUDAToolkit_INCLUDE_DIRS} REQUIRED NO_CACHE)
target_include_directories(topgan::libtorch INTERFACE ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(topgan::libtorch INTERFACE TOPGAN_WITH_CUDA USE_C10D_NCCL)
# libtorch_cuda registers its kernels when it is loaded, so it must stay linked even if no symbol is used.
target_link_libraries(topgan::libtorch INTERFACE
  -Wl,--push-state,--no-as-needed ${TORCH_ROOT}/lib/libtorch_cuda.so -Wl,--pop-state
  ${TORCH_ROOT}/lib/libc10_cuda.so CUDA::cudart)
