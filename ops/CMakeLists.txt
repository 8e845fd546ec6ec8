add_library(topgan_ops STATIC
  adam.cpp augment_parameters.cpp autograd.cpp bias_act.cpp bias_only.cpp blur_bias_act.cpp branches.cpp conv2d.cpp conv2d_resample.cpp device.cpp
  dispatch.cpp filtered_lrelu.cpp fir.cpp from_rgb.cpp graph_recorder.cpp host_allocator.cpp linear.cpp modulated_conv2d.cpp padded_stack.cpp pointwise.cpp random.cpp
  reference.cpp scale_weights.cpp self_check.cpp threads.cpp upfirdn2d.cpp warp.cpp cpu/workspace.cpp)
topgan_use_libtorch(topgan_ops)
topgan_compile_together(topgan_ops)

# One binary holds the CPU kernels for several instruction sets, and picks among them when it starts.
function(topgan_add_cpu_kernels isa)
  add_library(topgan_kernels_${isa} OBJECT
    cpu/backend.cpp cpu/blur_bias_act.cpp cpu/conv2d.cpp cpu/conv2d_1x1.cpp cpu/conv2d_winograd.cpp
    cpu/filtered_lrelu.cpp cpu/filtered_pointwise.cpp cpu/gemm.cpp cpu/pointwise.cpp
    cpu/scale_weights.cpp cpu/upfirdn2d.cpp cpu/warp.cpp)
  target_link_libraries(topgan_kernels_${isa} PRIVATE topgan_settings OpenMP::OpenMP_CXX)
  target_compile_definitions(topgan_kernels_${isa} PRIVATE TOPGAN_BACKEND=${isa} TOPGAN_BACKEND_NAME="${isa}")
  target_compile_options(topgan_kernels_${isa} PRIVATE
    -O3 -ffp-contract=fast -fno-math-errno -fno-trapping-math -Wno-psabi ${ARGN})
  target_sources(topgan_ops PRIVATE $<TARGET_OBJECTS:topgan_kernels_${isa}>)
endfunction()

topgan_add_cpu_kernels(plain)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  topgan_add_cpu_kernels(avx2 -mavx2 -mfma)
  topgan_add_cpu_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma)
endif()

# The tests compile the same files for their emulator.
set(TOPGAN_CUDA_SOURCES
  cuda/backend.cu cuda/blur_bias_act.cu cuda/filtered_lrelu.cu cuda/filtered_pointwise.cu cuda/pointwise.cu
  cuda/scale_weights.cu cuda/upfirdn2d.cu cuda/warp.cu)
list(TRANSFORM TOPGAN_CUDA_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(TOPGAN_CUDA_SOURCES ${TOPGAN_CUDA_SOURCES} PARENT_SCOPE)

if(TOPGAN_WITH_CUDA)
  add_library(topgan_kernels_cuda STATIC ${TOPGAN_CUDA_SOURCES})
  target_link_libraries(topgan_kernels_cuda PRIVATE topgan_settings)
  target_compile_definitions(topgan_kernels_cuda PRIVATE TOPGAN_BACKEND=cuda)
  # With warnings as errors, a kernel that spills registers fails the build.
  target_compile_options(topgan_kernels_cuda PRIVATE -Xptxas=--warn-on-spills)
  target_link_libraries(topgan_ops PRIVATE topgan_kernels_cuda)
endif()
