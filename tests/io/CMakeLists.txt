topgan_add_tests(io_tests
                 SOURCES archive_test.cpp download_test.cpp files_test.cpp formats_test.cpp hub_test.cpp image_test.cpp
                 LIBRARIES topgan_io PkgConfig::io_libraries)
target_include_directories(io_tests SYSTEM PRIVATE ${LIBHEIF_INCLUDE_DIR})
