add_library(topgan_pretrained STATIC detector.cpp dinov2.cpp model_folder.cpp resnet.cpp transformer.cpp)
target_link_libraries(topgan_pretrained PUBLIC topgan_checkpoint)
topgan_use_libtorch(topgan_pretrained)
topgan_compile_together(topgan_pretrained APART detector.cpp)
