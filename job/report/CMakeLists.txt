# Free of LibTorch, so that `report` starts at once.
foreach(source page.html page.css elements.js chart.js pictures.js page.js)
  string(MAKE_C_IDENTIFIER ${source} variable)
  file(READ web/${source} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS web/${source})
endforeach()
string(CONFIGURE "${page_html}" page_html @ONLY)
set(page_text ${CMAKE_CURRENT_BINARY_DIR}/page_text.cpp)
configure_file(page_text.cpp.in ${page_text} @ONLY)

add_library(topgan_report STATIC best_snapshot.cpp charts.cpp history.cpp page.cpp resume_note.cpp
            short_paths.cpp table.cpp ${page_text})
target_link_libraries(topgan_report PUBLIC topgan_io topgan_migrations)
topgan_compile_together(topgan_report APART ${page_text})
