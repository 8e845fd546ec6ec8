topgan_add_tests(report_tests SOURCES events_test.cpp report_test.cpp
                 LIBRARIES topgan_report topgan_train_fixture)
add_dependencies(report_tests report train)
target_compile_definitions(report_tests PRIVATE TOPGAN_REPORT="$<TARGET_FILE:report>")
topgan_compile_together(report_tests)
