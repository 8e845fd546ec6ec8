add_library(topgan_networks STATIC architecture.cpp generator.cpp parameters.cpp)
target_link_libraries(topgan_networks PUBLIC topgan_base topgan_io topgan_ops)
topgan_use_libtorch(topgan_networks)
topgan_compile_together(topgan_networks)

add_subdirectory(stylegan2)
add_subdirectory(factory)
add_subdirectory(checkpoint)
add_subdirectory(pretrained)
