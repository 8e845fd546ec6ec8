# The mock GPUs, in build/mock-gpu/. That folder can be copied elsewhere.
set(folder ${PROJECT_BINARY_DIR}/mock-gpu)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${folder})

# An H100, unless the build has no code for one.
string(REGEX MATCHALL "[0-9]+" capabilities "${CMAKE_CUDA_ARCHITECTURES}")
set(default_capability 90)
if(capabilities AND NOT 90 IN_LIST capabilities)
  list(GET capabilities -1 default_capability)
endif()

# Every process of a command loads this part, so it has no LibTorch.
add_library(mock_driver SHARED blas.cpp cards.cpp driver.cpp graphs.cpp kernels.cpp memory.cpp nccl.cpp races.cpp
            report.cpp runtime.cpp streams.cpp)
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
target_include_directories(mock_driver SYSTEM PRIVATE ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(mock_driver PRIVATE MOCKGPU_DEFAULT_SM=${default_capability}
                           MOCKGPU_OPERATORS="$<TARGET_FILE_NAME:mock_operators>")
target_link_libraries(mock_driver PRIVATE topgan_settings topgan_emulator Threads::Threads ${CMAKE_DL_LIBS})
add_custom_command(TARGET mock_driver POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${folder}/libnvidia-ml.so.1)

add_library(mock_operators MODULE operator_costs.cpp operators.cpp)
target_link_libraries(mock_operators PRIVATE topgan_settings mock_driver topgan::libtorch)
topgan_compile_together(mock_operators)

foreach(script mock-gpu nvidia-smi)
  configure_file(${script} ${folder}/${script} COPYONLY)
endforeach()
add_custom_target(mock_gpu DEPENDS mock_driver mock_operators)
