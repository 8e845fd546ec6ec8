add_library(topgan_cli STATIC cli/command.cpp cli/help.cpp cli/output.cpp)
# Only LibTorch's error type and version, so that a command without tensors starts without loading the rest.
target_include_directories(topgan_cli SYSTEM PRIVATE $<TARGET_PROPERTY:topgan_settings,INTERFACE_INCLUDE_DIRECTORIES>
                           $<TARGET_PROPERTY:topgan::libtorch,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(topgan_cli PUBLIC topgan_base PRIVATE ${TORCH_ROOT}/lib/libc10.so)
target_compile_definitions(topgan_cli PRIVATE TOPGAN_VERSION="${PROJECT_VERSION}")

# Linked as an object, because a weak reference draws nothing out of an archive.
add_library(topgan_version OBJECT cli/version.cpp)
topgan_use_libtorch(topgan_version)
target_compile_definitions(topgan_version PRIVATE "TOPGAN_CUDA_ARCHITECTURES=\"$<JOIN:${CMAKE_CUDA_ARCHITECTURES}, >\"")

# Installed, the commands lie in one folder with their libraries. Their search path is edited in place then, so it
# needs the room; and it is of the older kind, which also serves what those libraries load in their turn.
set(CMAKE_BUILD_RPATH $ORIGIN)
add_link_options(LINKER:--disable-new-dtags)

# Each folder with a main.cpp is a command.
set(commands_without_tensors dataset_tool report)
file(GLOB mains CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */main.cpp)

add_library(topgan_generation STATIC generate/generate_options.cpp generate/generation.cpp)
target_link_libraries(topgan_generation PUBLIC topgan_cli topgan_inference topgan_job)
topgan_use_libtorch(topgan_generation)
topgan_compile_together(topgan_generation)
set(libraries_of_generate topgan_generation)
set(libraries_of_explore topgan_generation topgan_web)

find_package(PkgConfig REQUIRED)
pkg_check_modules(libmicrohttpd IMPORTED_TARGET libmicrohttpd>=0.9.71)
if(libmicrohttpd_FOUND)
  include(explore/explore.cmake)
else()
  message(NOTICE "topgan: this build has no explore command, because it is without libmicrohttpd.")
  list(REMOVE_ITEM mains explore/main.cpp)
endif()

foreach(main IN LISTS mains)
  cmake_path(GET main PARENT_PATH command)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${command}/*.cpp)
  foreach(library IN LISTS libraries_of_${command})
    get_target_property(shared_sources ${library} SOURCES)
    list(REMOVE_ITEM sources ${shared_sources})
  endforeach()
  add_executable(${command} ${sources})
  target_link_libraries(${command} PRIVATE ${libraries_of_${command}})
  list(APPEND commands ${command})
  if(command IN_LIST commands_without_tensors)
    target_link_libraries(${command} PRIVATE topgan_cli topgan_dataset topgan_report)
  else()
    target_link_libraries(${command} PRIVATE topgan_version topgan_cli topgan_inference topgan_metrics topgan_job)
    topgan_use_libtorch(${command})
    topgan_compile_together(${command})
    if(SKBUILD)
      list(APPEND combined_commands ${command})
    endif()
  endif()
endforeach()

list(JOIN commands , command_list)
list(JOIN combined_commands , combined_list)
add_custom_command(OUTPUT commands.inc DEPENDS ${commands} topgan/list_commands.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} -DCOMMANDS=${command_list} -DOUTPUT=commands.inc
          -DCOMBINED=${combined_list} -P ${CMAKE_CURRENT_SOURCE_DIR}/topgan/list_commands.cmake)
if(NOT EXISTS ${CMAKE_CURRENT_BINARY_DIR}/commands.inc)
  file(TOUCH ${CMAKE_CURRENT_BINARY_DIR}/commands.inc)  # The linter needs no build, but must find the file.
endif()
add_executable(topgan topgan/dispatcher.cpp commands.inc)
target_link_libraries(topgan PRIVATE topgan_base)
target_include_directories(topgan PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(topgan PRIVATE TOPGAN_PRIVATE_FOLDER="${TOPGAN_PRIVATE_FOLDER}")
set_target_properties(topgan PROPERTIES BUILD_RPATH $ORIGIN/../${TOPGAN_PRIVATE_FOLDER})
# So that build/bin/topgan finds the commands in the same way.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(CREATE_LINK ../bin ${PROJECT_BINARY_DIR}/${TOPGAN_PRIVATE_FOLDER} SYMBOLIC)

set(TOPGAN_COMMANDS ${commands} PARENT_SCOPE)
set(TOPGAN_COMBINED_COMMANDS ${combined_commands} PARENT_SCOPE)
