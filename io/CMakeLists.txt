find_package(PkgConfig REQUIRED)
pkg_check_modules(io_libraries REQUIRED IMPORTED_TARGET
  libexif libjpeg libpng libtiff-4 libwebpdemux libwebp libxxhash)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)

add_library(topgan_io STATIC
  files.cpp hash.cpp image.cpp json.cpp safetensors.cpp
  codecs/codecs.cpp codecs/jpeg.cpp codecs/png.cpp codecs/stb.cpp codecs/tiff.cpp codecs/webp.cpp)
target_include_directories(topgan_io SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(topgan_io PUBLIC topgan_base nlohmann_json::nlohmann_json PRIVATE PkgConfig::io_libraries)
