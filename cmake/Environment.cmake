# Chooses the LibTorch, the Python and the CUDA toolkit of a build folder, and refuses those that can't work.
# Sets TORCH_ROOT, TOPGAN_TORCH_VERSION, TOPGAN_PYTHON and TOPGAN_WITH_CUDA, and CMake's CUDA compiler.
#
# The folder keeps what it has accepted, so that entering or leaving an environment changes nothing.

include(CudaToolkit)

set(TORCH_ROOT "$ENV{TORCH_ROOT}" CACHE PATH "LibTorch: the folder that holds include/ and lib/")
option(TOPGAN_INSTALL_LIBTORCH "Install LibTorch with pip if there is none" OFF)
option(TOPGAN_UNCHECKED_LIBTORCH "Accept a LibTorch that is newer than any that has been checked" OFF)

set(oldest_torch 2.10)
# launch/gloo_backend.cpp declares some of Gloo's types by hand. Raise this once tests/launch passes with a release.
set(newest_torch 2.16)
set(too_new_torch ${newest_torch}.99)
if(TOPGAN_UNCHECKED_LIBTORCH)
  set(too_new_torch 999)
endif()
# PyPI has one build of each release. Each has code for all x86 machines' GPUs that its nvcc and topgan take.
set(torch_for_cuda_12 2.10.0)
set(torch_for_cuda_13 2.11.0)

set(python python3)
if(SKBUILD)
  # pip builds in an empty environment of its own. The wheel is for the one around it, and for that one's torch.
  set(python ${Python_EXECUTABLE})
  unset(ENV{PYTHONPATH})
  unset(ENV{PYTHONNOUSERSITE})
  set(ENV{PATH} "$ENV{PATH}:$ENV{CUDA_HOME}/bin:/usr/local/cuda/bin")  # As ./run does.
  set(TORCH_ROOT "$ENV{TORCH_ROOT}" CACHE PATH "" FORCE)
endif()

# The next attempt starts from the LibTorch that last worked.
function(topgan_refuse reason)
  set_property(CACHE TORCH_ROOT PROPERTY VALUE "${TOPGAN_ACCEPTED_TORCH}")
  message(FATAL_ERROR "${reason} See docs/building.md.")
endfunction()

function(topgan_refuse_toolkit problem)
  set(remedy "Put another nvcc first on the PATH")
  if(TOPGAN_ACCEPTED_NVCC)
    string(APPEND remedy " and delete ${PROJECT_BINARY_DIR}")
  endif()
  topgan_refuse("The CUDA toolkit can't be used: ${problem}.\n\
${remedy}, or build for the CPU with TOPGAN_CMAKE_FLAGS=-DTOPGAN_CUDA=OFF.")
endfunction()

function(topgan_refuse_card problem)
  topgan_refuse("The GPU can't be used: ${problem}.\n\
Name only other GPUs in CUDAARCHS, or build for the CPU with TOPGAN_CMAKE_FLAGS=-DTOPGAN_CUDA=OFF.")
endfunction()

function(topgan_refuse_libtorch problem)
  topgan_refuse("The LibTorch in ${TORCH_ROOT} can't be used: ${problem}.\n\
Install it again, or set TORCH_ROOT to another. Where python3 has no torch, ./run installs one.")
endfunction()

# The result is 0 for a release too old to have this header.
function(topgan_read_torch_version root result)
  set(version 0)
  set(header ${root}/include/torch/headeronly/version.h)
  if(EXISTS ${header})
    file(STRINGS ${header} line REGEX "\"[0-9]+\\.[0-9]+" LIMIT_COUNT 1)
    string(REGEX MATCH "[0-9.]+" version "${line}")
  endif()
  set(${result} ${version} PARENT_SCOPE)
endfunction()

# Sets TORCH_ROOT to the release that suits the toolkit.
function(topgan_install_libtorch)
  set(version ${torch_for_cuda_13})
  if(card_problem)
    topgan_refuse_card("${card_problem}")
  elseif(toolkit_problem)
    topgan_refuse_toolkit("${toolkit_problem}")
  elseif(nvcc AND NOT torch_for_cuda_${nvcc_major})
    topgan_refuse_toolkit("topgan knows no LibTorch for CUDA ${nvcc_major}. TORCH_ROOT can name one")
  elseif(nvcc)
    set(version ${torch_for_cuda_${nvcc_major}})
  endif()

  set(folder "$ENV{HOME}/.cache/topgan/torch-${version}")
  if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
    set(folder "$ENV{XDG_CACHE_HOME}/topgan/torch-${version}")
  endif()
  if(NOT EXISTS ${folder})
    if(NOT TOPGAN_INSTALL_LIBTORCH)
      topgan_refuse("LibTorch was not found. Set TORCH_ROOT to the folder that holds lib/libtorch_cpu.so, \
or use ./run build, which installs it.")
    endif()
    execute_process(COMMAND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/pip-install ${python} ${folder} torch==${version}
                    RESULT_VARIABLE failed)
    if(failed)
      topgan_refuse("pip could not install torch ${version}. Try again, or set TORCH_ROOT to a LibTorch.")
    endif()
  endif()
  set(TORCH_ROOT ${folder}/torch PARENT_SCOPE)
endfunction()

# One package can overwrite another's NCCL or cuDNN, and the linker would say so only after all is compiled.
function(topgan_check_loading library)
  file(TIMESTAMP ${library} time)
  if(TOPGAN_LOADED_LIBRARY STREQUAL "${library} ${time}")
    return()
  endif()
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ldd -r ${library}
                  RESULT_VARIABLE failed OUTPUT_VARIABLE listing ERROR_VARIABLE listing)
  if(listing MATCHES "([^\t\n]+) => not found")
    topgan_refuse_libtorch("it needs ${CMAKE_MATCH_1}, which was not found")
  elseif(listing MATCHES "undefined symbol: ([^\t\n]+)")
    topgan_refuse_libtorch("it needs ${CMAKE_MATCH_1}, which the libraries that it loads don't have")
  elseif(failed OR listing MATCHES "version [^\n]+ not found")
    topgan_refuse_libtorch("it does not load on this system. `ldd ${library}` says why")
  endif()
  set(TOPGAN_LOADED_LIBRARY "${library} ${time}" CACHE INTERNAL "")
endfunction()

execute_process(COMMAND ${python} -c "import sys; print(sys.executable)"
                OUTPUT_VARIABLE active_python OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
execute_process(
  COMMAND ${python} -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE active_torch OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)

set(keeps_libtorch OFF)
if(TOPGAN_ACCEPTED_TORCH AND TORCH_ROOT STREQUAL TOPGAN_ACCEPTED_TORCH)
  if(EXISTS ${TORCH_ROOT}/lib/libtorch_cpu.so)
    set(keeps_libtorch ON)
  elseif(NOT TORCH_ROOT STREQUAL "$ENV{TORCH_ROOT}")
    message(NOTICE "topgan: the LibTorch in ${TORCH_ROOT} is gone.")
    set(TORCH_ROOT "")
  endif()
endif()
if(NOT TORCH_ROOT AND active_torch)
  topgan_read_torch_version(${active_torch} active_version)
  if(active_version VERSION_LESS oldest_torch)
    message(NOTICE "topgan: python3's torch, in ${active_torch}, is passed over: it is older than ${oldest_torch}.")
  elseif(active_version VERSION_GREATER too_new_torch)
    message(NOTICE "topgan: python3's torch, in ${active_torch}, is passed over: it is newer than ${newest_torch}.")
  else()
    set(TORCH_ROOT ${active_torch})
  endif()
endif()

set(nvcc "")
set(toolkit_problem "")
set(card_problem "")
if(TOPGAN_CUDA AND (NOT TORCH_ROOT OR EXISTS ${TORCH_ROOT}/lib/libtorch_cuda.so))
  topgan_find_toolkit()
endif()
if(NOT TORCH_ROOT)
  topgan_install_libtorch()
endif()

topgan_read_torch_version(${TORCH_ROOT} TOPGAN_TORCH_VERSION)
if(NOT EXISTS ${TORCH_ROOT}/lib/libtorch_cpu.so)
  topgan_refuse_libtorch("it has no lib/libtorch_cpu.so")
elseif(TOPGAN_TORCH_VERSION VERSION_LESS oldest_torch)
  topgan_refuse_libtorch("it is older than ${oldest_torch}, or lacks its headers")
elseif(TOPGAN_TORCH_VERSION VERSION_GREATER too_new_torch)
  topgan_refuse("The LibTorch in ${TORCH_ROOT} is ${TOPGAN_TORCH_VERSION}, but the Gloo types that \
launch/gloo_backend.cpp declares have been checked only up to ${newest_torch}.\n\
Set TORCH_ROOT to a release from ${oldest_torch} to ${newest_torch}, or try this one with \
TOPGAN_CMAKE_FLAGS=-DTOPGAN_UNCHECKED_LIBTORCH=ON and run the tests.")
elseif(NOT EXISTS ${TORCH_ROOT}/include/torch/csrc/distributed/c10d/ProcessGroupGloo.hpp)
  topgan_refuse_libtorch("it lacks the headers of torch.distributed")
endif()
# pip may upgrade it in place.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${TORCH_ROOT}/include/torch/headeronly/version.h)

if(nvcc AND NOT card_problem)
  topgan_check_libtorch_code(${TORCH_ROOT} "${wanted_architectures}" card_problem)
endif()
if(nvcc AND NOT toolkit_problem)
  file(STRINGS ${TORCH_ROOT}/lib/libc10_cuda.so runtime REGEX "^libcudart\\.so\\.[0-9]+$" LIMIT_COUNT 1)
  if(runtime MATCHES "[0-9]+$" AND NOT CMAKE_MATCH_0 EQUAL nvcc_major)
    set(toolkit_problem "${nvcc} is from CUDA ${nvcc_major}, but the LibTorch in ${TORCH_ROOT} is for \
CUDA ${CMAKE_MATCH_0}. TORCH_ROOT can name one for CUDA ${nvcc_major}")
  endif()
endif()

set(cpu_only_reason "")
if(NOT TOPGAN_CUDA)
  set(cpu_only_reason "TOPGAN_CUDA is off")
elseif(NOT EXISTS ${TORCH_ROOT}/lib/libtorch_cuda.so)
  set(cpu_only_reason "the LibTorch in ${TORCH_ROOT} has no CUDA")
elseif(NOT nvcc)
  set(cpu_only_reason "nvcc was not found")
elseif((card_problem OR toolkit_problem) AND keeps_libtorch AND NOT TOPGAN_ACCEPTED_NVCC)
  # The folder has worked without a toolkit, and goes on doing so.
  set(cpu_only_reason "${toolkit_problem}")
  if(card_problem)
    set(cpu_only_reason "the GPU can't be used: ${card_problem}")
  endif()
elseif(card_problem)
  topgan_refuse_card("${card_problem}")
elseif(toolkit_problem)
  topgan_refuse_toolkit("${toolkit_problem}")
endif()

if(cpu_only_reason)
  topgan_check_loading(${TORCH_ROOT}/lib/libtorch_cpu.so)
  message(NOTICE "topgan: this build is CPU-only, because ${cpu_only_reason}.")
  set(TOPGAN_WITH_CUDA OFF)
else()
  topgan_check_loading(${TORCH_ROOT}/lib/libtorch_cuda.so)
  set(TOPGAN_WITH_CUDA ON)
  set(TOPGAN_ACCEPTED_NVCC ${nvcc} CACHE INTERNAL "")
  set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "CUDA compiler" FORCE)
  set(CMAKE_CUDA_ARCHITECTURES ${cuda_architectures})
endif()

set_property(CACHE TORCH_ROOT PROPERTY VALUE ${TORCH_ROOT})
set(TOPGAN_ACCEPTED_TORCH ${TORCH_ROOT} CACHE INTERNAL "")
set(TOPGAN_TORCH_VERSION ${TOPGAN_TORCH_VERSION} CACHE INTERNAL "")  # For ./run
# The tests import torch, so another LibTorch brings another Python, unless the user has just named one.
if(NOT TOPGAN_PYTHON OR (TOPGAN_PYTHON STREQUAL "${TOPGAN_ACCEPTED_PYTHON}"
                         AND NOT (keeps_libtorch AND EXISTS "${TOPGAN_PYTHON}")))
  set(TOPGAN_PYTHON "${active_python}" CACHE FILEPATH "The python3 that the tests use" FORCE)
elseif(NOT EXISTS ${TOPGAN_PYTHON})
  message(FATAL_ERROR "TOPGAN_PYTHON must be the whole path of a python3, but there is no ${TOPGAN_PYTHON}.")
endif()
set(TOPGAN_ACCEPTED_PYTHON "${TOPGAN_PYTHON}" CACHE INTERNAL "")

if(NOT keeps_libtorch)
  message(NOTICE "topgan: building with LibTorch ${TOPGAN_TORCH_VERSION}, in ${TORCH_ROOT}.")
elseif(active_torch AND NOT active_torch STREQUAL TORCH_ROOT AND NOT DEFINED ENV{TORCH_ROOT})
  message(NOTICE "topgan: this build keeps the LibTorch in ${TORCH_ROOT}. "
                 "To change to python3's, set TORCH_ROOT=${active_torch}")
elseif(TOPGAN_TESTS AND NOT active_python STREQUAL TOPGAN_PYTHON)
  message(NOTICE "topgan: this build keeps ${TOPGAN_PYTHON} for its tests. "
                 "To change that, set TOPGAN_CMAKE_FLAGS=-DTOPGAN_PYTHON=${active_python}")
endif()
