find_package(Boost REQUIRED COMPONENTS context)

# The CUDA sources as plain C++, against the emulator's versions of CUDA's headers.
function(topgan_add_emulator name)
  add_library(${name} STATIC emulator/emulator.cpp ${TOPGAN_CUDA_SOURCES})
  target_include_directories(${name} PRIVATE emulator)
  target_include_directories(${name} SYSTEM PRIVATE ${TORCH_ROOT}/include)
  target_compile_definitions(${name} PRIVATE TOPGAN_BACKEND=emulated)
  target_link_libraries(${name} PRIVATE topgan_settings Boost::context)
endfunction()
set_source_files_properties(${TOPGAN_CUDA_SOURCES} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS -Wno-unknown-pragmas)

topgan_add_emulator(topgan_emulator)
# For the mock GPUs' library, which must not share it with a program that has a copy of its own.
set_target_properties(topgan_emulator PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

# The same under sanitizers, which catch an access out of bounds, and a misaligned one, on which a GPU would fault.
# Stacks are left unchecked, because the sanitizer can't follow the fibers.
topgan_add_emulator(topgan_checked_emulator)
set(sanitizers -fsanitize=address,alignment,bounds,signed-integer-overflow -fno-sanitize-recover=all)
target_compile_options(topgan_checked_emulator PRIVATE ${sanitizers} -O1
  $<IF:$<CXX_COMPILER_ID:Clang>,-mllvm=-asan-stack=0,--param=asan-stack=0>)
target_link_options(topgan_checked_emulator INTERFACE ${sanitizers})

topgan_add_tests(ops_tests LIBTORCH SOURCES conformance_test.cpp dispatch_test.cpp kernels_test.cpp
                 launch_geometry_test.cpp LIBRARIES topgan_tensor_support topgan_checked_emulator)

# The same tests for a GPU, where compute-sanitizer takes the place of the host's sanitizers.
add_executable(ops_device_tests $<TARGET_OBJECTS:ops_tests>)
target_link_libraries(ops_device_tests PRIVATE topgan_tensor_support topgan_emulator GTest::gtest_main)
