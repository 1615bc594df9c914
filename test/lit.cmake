# Each *.test file under this folder runs in a real LLDB, through lit, as one test.
find_program(LIT NAMES lit llvm-lit HINTS ${LLDB_ROOT}/bin REQUIRED)
find_program(FILE_CHECK FileCheck HINTS ${LLDB_ROOT}/bin REQUIRED)
file(REAL_PATH ${FILE_CHECK} file_check)
get_filename_component(LLVM_TOOLS_DIR ${file_check} DIRECTORY)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.test)
foreach(test IN LISTS tests)
  add_test(NAME lit/${test} COMMAND ${LIT} -v ${CMAKE_CURRENT_BINARY_DIR}/${test})
  set_tests_properties(lit/${test} PROPERTIES
    SKIP_REGULAR_EXPRESSION "UNSUPPORTED: ptrail" TIMEOUT 600)
endforeach()

add_library(sanitizer-first MODULE support/preload/sanitizer_first.c)
target_compile_options(sanitizer-first PRIVATE -fno-sanitize=all)
target_link_options(sanitizer-first PRIVATE -fno-sanitize=all LINKER:-z,initfirst)
set_target_properties(sanitizer-first PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
