add_library(topgan_inference STATIC
  animation.cpp blending.cpp canvas.cpp device.cpp factor_study.cpp factors.cpp file_names.cpp latent_file.cpp likeness.cpp
  output.cpp projection.cpp rosinality.cpp sampler.cpp seeds.cpp simplex_noise.cpp style_mixing.cpp torch_file.cpp)
target_link_libraries(topgan_inference PUBLIC topgan_metrics topgan_weights)
topgan_use_libtorch(topgan_inference)
topgan_compile_together(topgan_inference)
