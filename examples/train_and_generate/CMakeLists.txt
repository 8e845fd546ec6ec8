# A project of its own. Configure it with -DCMAKE_PREFIX_PATH=INSTALLATION, or with -DTOPGAN_GIT_URL=URL.
cmake_minimum_required(VERSION 3.22)
project(train_and_generate LANGUAGES CXX)

if(TOPGAN_GIT_URL)
  include(FetchContent)
  set(TOPGAN_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
  FetchContent_Declare(topgan GIT_REPOSITORY ${TOPGAN_GIT_URL} GIT_TAG ${TOPGAN_GIT_TAG})
  FetchContent_MakeAvailable(topgan)
else()
  find_package(topgan 0.1 REQUIRED)
endif()

add_executable(train_and_generate main.cpp)
target_link_libraries(train_and_generate PRIVATE topgan::topgan)
