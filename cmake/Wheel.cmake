# What a wheel holds beside the Python package, under topgan/native. docs/python.md describes it.

set(native topgan/native)

# The commands with tensors share nearly all of their code, so the wheel has them as one program.
foreach(command IN LISTS TOPGAN_COMBINED_COMMANDS)
  add_custom_command(OUTPUT ${command}.o DEPENDS $<TARGET_OBJECTS:${command}> ${command} VERBATIM COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_LINKER} -r $<TARGET_OBJECTS:${command}> -o ${command}.o
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym main=${command}_main ${command}.o)
  list(APPEND libraries $<TARGET_PROPERTY:${command},LINK_LIBRARIES>)
  list(APPEND objects ${PROJECT_BINARY_DIR}/${command}.o)
  string(APPEND declarations "extern \"C\" int ${command}_main(int, char**);\n")
  string(APPEND entries "    {\"${command}\", ${command}_main},\n")
endforeach()
configure_file(cmake/combined_main.cpp.in combined_main.cpp @ONLY)
add_executable(combined ${PROJECT_BINARY_DIR}/combined_main.cpp ${objects})
target_link_libraries(combined PRIVATE topgan_version ${libraries})

set(programs ${TOPGAN_COMMANDS} combined)
list(REMOVE_ITEM programs ${TOPGAN_COMBINED_COMMANDS})
install(TARGETS ${programs} DESTINATION ${native}/${TOPGAN_PRIVATE_FOLDER})
install(TARGETS topgan DESTINATION ${native}/bin)

set(cuda "")
if(TOPGAN_WITH_CUDA)
  set(cuda ${CUDAToolkit_VERSION_MAJOR})
endif()
file(CONFIGURE OUTPUT build.json CONTENT [[{"torch": "@TOPGAN_TORCH_VERSION@", "cuda": "@cuda@"}]] @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/build.json DESTINATION ${native})
