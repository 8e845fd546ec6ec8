add_library(topgan_library STATIC topgan.cpp)
add_library(topgan::topgan ALIAS topgan_library)
target_link_libraries(topgan_library PRIVATE topgan_inference topgan_job)
topgan_use_libtorch(topgan_library)

# Its users get the one header, and none of LibTorch's, nor the project's warnings.
target_include_directories(topgan_library PUBLIC include)
target_compile_features(topgan_library INTERFACE cxx_std_17)
get_target_property(libraries topgan_library LINK_LIBRARIES)
list(TRANSFORM libraries REPLACE ".+" "$<LINK_ONLY:\\0>")
set_target_properties(topgan_library PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
