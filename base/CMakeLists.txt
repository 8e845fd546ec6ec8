find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)
pkg_check_modules(fmt REQUIRED IMPORTED_TARGET GLOBAL fmt>=8)

# LibTorch's headers hold another release of fmt, without its library. A link that is searched first hides it.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
file(CREATE_LINK ${fmt_INCLUDEDIR}/fmt ${CMAKE_CURRENT_BINARY_DIR}/include/fmt SYMBOLIC)
target_include_directories(topgan_settings SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)

add_library(topgan_base STATIC
  flags.cpp image_spec.cpp invocation.cpp machine.cpp message.cpp printable.cpp progress_bar.cpp random.cpp
  runtime_variables.cpp text.cpp typed_path.cpp unicode.cpp)
target_link_libraries(topgan_base PUBLIC topgan_settings PkgConfig::fmt PRIVATE PkgConfig::utf8proc)
