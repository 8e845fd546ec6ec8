add_library(topgan_networks STATIC
  architecture.cpp discriminator.cpp generator.cpp layers.cpp parameters.cpp style_layers.cpp)
target_link_libraries(topgan_networks PUBLIC topgan_base topgan_ops)
topgan_use_libtorch(topgan_networks)
topgan_compile_together(topgan_networks APART discriminator.cpp generator.cpp)

add_subdirectory(weights)
