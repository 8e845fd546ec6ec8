topgan_add_tests(docs_tests LIBTORCH SOURCES flag_page_test.cpp LIBRARIES topgan_cli topgan_job)

topgan_add_python_test(Manual manual_test.py)
topgan_add_python_test(Walkthrough walkthrough_test.py)
