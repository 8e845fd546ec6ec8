# ctest itself reads the file written here, so python3 is the build's own in every test,
# whichever environment is active.
if(TOPGAN_PYTHON)
  cmake_path(GET TOPGAN_PYTHON PARENT_PATH python_folder)
  file(CONFIGURE OUTPUT python.cmake CONTENT [=[set(ENV{PATH} "@python_folder@:$ENV{PATH}")]=] @ONLY)
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/python.cmake)
endif()
