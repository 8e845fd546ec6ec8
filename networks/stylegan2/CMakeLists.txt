# Apart, because the pickle reader needs it and is fuzzed without LibTorch.
add_library(topgan_stylegan2_shapes STATIC shapes.cpp)
target_link_libraries(topgan_stylegan2_shapes PUBLIC topgan_io)

add_library(topgan_stylegan2 STATIC discriminator.cpp generator.cpp layers.cpp style_layers.cpp styles.cpp)
target_link_libraries(topgan_stylegan2 PUBLIC topgan_networks topgan_stylegan2_shapes)
topgan_use_libtorch(topgan_stylegan2)
topgan_compile_together(topgan_stylegan2)
