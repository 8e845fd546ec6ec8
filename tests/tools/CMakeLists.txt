topgan_add_tests(cli_tests SOURCES command_test.cpp LIBRARIES topgan_cli)
