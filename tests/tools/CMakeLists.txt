topgan_add_tests(cli_tests SOURCES command_test.cpp LIBRARIES topgan_cli)

topgan_add_tests(dataset_tool_tests SOURCES dataset_tool_test.cpp LIBRARIES topgan_io)
add_dependencies(dataset_tool_tests dataset_tool)
target_compile_definitions(dataset_tool_tests PRIVATE TOPGAN_DATASET_TOOL="$<TARGET_FILE:dataset_tool>")
