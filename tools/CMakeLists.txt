add_library(topgan_cli STATIC cli/command.cpp)
target_link_libraries(topgan_cli PUBLIC topgan_base PRIVATE topgan::libtorch)
target_compile_definitions(topgan_cli PRIVATE TOPGAN_VERSION="${PROJECT_VERSION}")
