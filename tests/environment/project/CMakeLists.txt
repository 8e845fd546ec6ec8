# Stands in for topgan's own, so that ./run takes a fraction of a second. "Compiling" writes what was chosen.
cmake_minimum_required(VERSION 3.22)
project(topgan LANGUAGES NONE)
option(TOPGAN_CUDA "" ON)
list(PREPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Environment)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
add_custom_target(compile ALL VERBATIM
  COMMAND echo "compiled with ${TORCH_ROOT}, CUDA ${TOPGAN_WITH_CUDA} for ${architectures}")

enable_testing()
include(TestPython)
add_test(NAME python COMMAND sh -c "python3 -c 'import sys; print(\"tested with\", sys.prefix)'")
foreach(label install slow)
  add_test(NAME ${label} COMMAND true)
  set_tests_properties(${label} PROPERTIES LABELS ${label})
endforeach()
