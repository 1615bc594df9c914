# Each *_fuzzer.c is a program and a short seeded test. With PTRAIL_FUZZ it is a libFuzzer target;
# else it runs its seeds and blind mutations of them, so that every build keeps it working.
option(PTRAIL_FUZZ "Build the fuzz targets with libFuzzer; needs Clang and PTRAIL_SANITIZE" OFF)

if(PTRAIL_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL Clang OR NOT PTRAIL_SANITIZE)
    message(FATAL_ERROR "PTRAIL_FUZZ needs Clang and -DPTRAIL_SANITIZE=address,undefined")
  endif()
  target_compile_options(ptrail-internal PRIVATE -fsanitize=fuzzer-no-link)
endif()

# Both are built always, so that both are checked.
add_library(ptrail-fuzz-blindly OBJECT run_blindly.c)
add_library(ptrail-fuzz-guided OBJECT run_guided.c)
target_link_libraries(ptrail-fuzz-blindly PUBLIC ptrail-test-support)
target_link_libraries(ptrail-fuzz-guided PUBLIC ptrail-test-support)
target_link_options(ptrail-fuzz-guided INTERFACE -fsanitize=fuzzer)

add_custom_target(fuzzers)
ptrail_find_test_files(fuzzers *_fuzzer.c)
foreach(source IN LISTS fuzzers)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  add_dependencies(fuzzers ${name})
  if(PTRAIL_FUZZ)
    target_link_libraries(${name} PRIVATE ptrail-fuzz-guided)
    add_test(NAME ${name} COMMAND ${name} -seed=1 -runs=20000 -max_total_time=20 -timeout=20)
  else()
    target_link_libraries(${name} PRIVATE ptrail-fuzz-blindly)
    add_test(NAME ${name} COMMAND ${name})
  endif()
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endforeach()
