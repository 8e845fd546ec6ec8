topgan_add_tests(library_tests SOURCES library_test.cpp LIBRARIES topgan::topgan)

# Other kinds of build are not for installing, and have no use for minutes of tests of it.
if(NOT CMAKE_BUILD_TYPE STREQUAL Release)
  return()
endif()

add_library(nvrtc_probe MODULE nvrtc_probe.cpp)
target_link_libraries(nvrtc_probe PRIVATE topgan_settings ${CMAKE_DL_LIBS})

# Each of the other tests is a function of ./check. Most share one installation, which has been moved.
set(settings
  CMAKE=${CMAKE_COMMAND} CPACK=${CMAKE_CPACK_COMMAND} CXX=${CMAKE_CXX_COMPILER} SOURCE=${PROJECT_SOURCE_DIR}
  BUILD=${PROJECT_BINARY_DIR} SCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch TORCH_ROOT=${TORCH_ROOT}
  WITH_CUDA=${TOPGAN_WITH_CUDA} WERROR=${TOPGAN_WERROR} NVRTC_PROBE=${CMAKE_CURRENT_BINARY_DIR}/libnvrtc_probe.so
  OMP_WAIT_POLICY=passive HF_HUB_OFFLINE=1)

function(topgan_add_install_test name)
  add_test(NAME Install.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${name})
  set_tests_properties(Install.${name} PROPERTIES ENVIRONMENT "${settings}" LABELS slow TIMEOUT 3600 ${ARGN})
endfunction()

topgan_add_install_test(install_and_move FIXTURES_SETUP installation)
topgan_add_install_test(remove FIXTURES_CLEANUP installation)
foreach(name one_command_reaches_all version_names_the_parts trains_by_itself find_package)
  topgan_add_install_test(${name} FIXTURES_REQUIRED installation)
endforeach()
topgan_add_install_test(without_libtorch)
topgan_add_install_test(archive)
topgan_add_install_test(fetch_content)
