add_library(topgan_cli STATIC cli/command.cpp)
# Only LibTorch's error type and version, so that a command without tensors starts without loading the rest.
target_include_directories(topgan_cli SYSTEM PRIVATE $<TARGET_PROPERTY:topgan::libtorch,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(topgan_cli PUBLIC topgan_base PRIVATE ${TORCH_ROOT}/lib/libc10.so)
target_compile_definitions(topgan_cli PRIVATE TOPGAN_VERSION="${PROJECT_VERSION}")

add_executable(dataset_tool dataset_tool/main.cpp)
target_link_libraries(dataset_tool PRIVATE topgan_cli topgan_io)

add_executable(train train/main.cpp)
target_link_libraries(train PRIVATE topgan_cli topgan_run)

add_executable(generate generate/main.cpp)
target_link_libraries(generate PRIVATE topgan_cli topgan_inference topgan_launch topgan_weights)
topgan_use_libtorch(generate)

add_executable(convert convert/main.cpp)
target_link_libraries(convert PRIVATE topgan_cli topgan_run)
topgan_use_libtorch(convert)
