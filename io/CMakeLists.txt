find_package(PkgConfig REQUIRED)
pkg_check_modules(io_libraries REQUIRED IMPORTED_TARGET
  libexif libjpeg libpng libtiff-4 libwebpdemux libwebp libxxhash)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip>=1.7)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)

add_library(topgan_io STATIC
  files.cpp hash.cpp image.cpp json.cpp resize.cpp safetensors.cpp
  codecs/codecs.cpp codecs/jpeg.cpp codecs/png.cpp codecs/stb.cpp codecs/tiff.cpp codecs/webp.cpp
  dataset/catalogue.cpp dataset/faults.cpp dataset/file_tree.cpp dataset/labels.cpp dataset/pictures.cpp
  dataset/survey.cpp dataset/zip_tree.cpp)
set_source_files_properties(resize.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_include_directories(topgan_io SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(topgan_io PUBLIC topgan_base nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE PkgConfig::io_libraries PkgConfig::libzip)
