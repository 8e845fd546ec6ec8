cmake_minimum_required(VERSION 3.22)
project(topgan VERSION 0.1.0 DESCRIPTION "StyleGAN2-ADA with a top-k generator loss" LANGUAGES CXX)

option(TOPGAN_TESTS "Build the tests" ON)
option(TOPGAN_BENCH "Build the benchmarks" ON)
option(TOPGAN_CUDA "Build the CUDA and NCCL code when nvcc is present" ON)
option(TOPGAN_WERROR "Treat warnings as errors" OFF)

set(TOPGAN_PRIVATE_FOLDER lib/topgan)  # Of an installation: the commands and their libraries.

list(PREPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Toolchain)
include(Environment)
include(LibTorch)
include(Targets)

add_subdirectory(base)
add_subdirectory(ops)
add_subdirectory(io)
add_subdirectory(launch)
add_subdirectory(networks)
add_subdirectory(data)
add_subdirectory(metrics)
add_subdirectory(training)
add_subdirectory(inference)
add_subdirectory(job)
add_subdirectory(library)

# Another project gets only the library: targets named train, convert or report could clash with its own.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

add_subdirectory(tools)
include(Install)
if(TOPGAN_BENCH OR TOPGAN_TESTS)
  add_subdirectory(bench)
endif()
if(TOPGAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
