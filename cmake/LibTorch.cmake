# Defines the target topgan::libtorch, for the LibTorch and the toolkit that Environment.cmake has chosen.
#
# LibTorch's own package file demands a CUDA toolkit even for a CPU build and ignores
# CMAKE_CUDA_ARCHITECTURES, so the few libraries that are needed are imported here.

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

set(TOPGAN_CUDA_LIBRARY_FOLDERS "")
if(NOT TOPGAN_WITH_CUDA)
  return()
endif()

set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
message(STATUS "topgan: LibTorch ${TOPGAN_TORCH_VERSION}, CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")

# A wheel brings its own NCCL, cuDNN and CUDA libraries, and names their folders. These must come first in a program's
# search path. Otherwise the linker takes the toolkit's older NCCL, the loader takes its older runtime, and NVRTC
# 13.0 misses its builtins, which it seeks only along that path and only if the path is of the older kind.
file(READ_ELF ${TORCH_ROOT}/lib/libtorch_cuda.so RPATH rpath RUNPATH runpath)
foreach(folder IN LISTS rpath runpath)
  if(folder MATCHES "^\\$ORIGIN(/.*/nvidia/.*)")
    if(IS_DIRECTORY ${TORCH_ROOT}/lib${CMAKE_MATCH_1})
      list(APPEND TOPGAN_CUDA_LIBRARY_FOLDERS ${TORCH_ROOT}/lib${CMAKE_MATCH_1})
    endif()
  endif()
endforeach()
list(TRANSFORM TOPGAN_CUDA_LIBRARY_FOLDERS PREPEND "LINKER:-rpath," OUTPUT_VARIABLE search_path)
target_link_options(topgan::libtorch INTERFACE LINKER:--disable-new-dtags ${search_path})
find_library(cuda_runtime NAMES libcudart.so.${CUDAToolkit_VERSION_MAJOR} PATHS ${TOPGAN_CUDA_LIBRARY_FOLDERS}
             NO_DEFAULT_PATH NO_CACHE)
if(NOT cuda_runtime)
  set(cuda_runtime CUDA::cudart)
endif()

# ProcessGroupNCCL's layout depends on the NCCL version, so the header beside the wheel comes first.
find_path(NCCL_INCLUDE_DIR nccl.h PATHS ${TORCH_ROOT}/../nvidia/nccl/include ${TORCH_ROOT}/include
          NO_DEFAULT_PATH NO_CACHE)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED NO_CACHE)
target_include_directories(topgan::libtorch INTERFACE ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(topgan::libtorch INTERFACE TOPGAN_WITH_CUDA USE_C10D_NCCL)
# libtorch_cuda registers its kernels when it is loaded, so it must stay linked even if no symbol is used.
target_link_libraries(topgan::libtorch INTERFACE
  -Wl,--push-state,--no-as-needed ${TORCH_ROOT}/lib/libtorch_cuda.so -Wl,--pop-state
  ${TORCH_ROOT}/lib/libc10_cuda.so ${cuda_runtime})
