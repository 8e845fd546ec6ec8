find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

add_library(topgan_base STATIC
  file_url.cpp flags.cpp home.cpp invocation.cpp machine.cpp memory_check.cpp printable.cpp
  progress_bar.cpp random.cpp seeded_normals.cpp text.cpp)
target_link_libraries(topgan_base PUBLIC topgan_settings PRIVATE PkgConfig::utf8proc)
