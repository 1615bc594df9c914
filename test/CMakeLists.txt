# test/ mirrors plugin/. In any folder, a file's name says what it is:
#   *_test.c             a cmocka program
#   *_allocation_test.c  one that uses support/failing_allocator.h
#   *_fuzzer.c           a fuzz target (see support/fuzz/CMakeLists.txt)
#   *.test               a script that runs in a real LLDB, through lit
# A folder whose tests need more adds it in a CMakeLists.txt of its own.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

function(ptrail_find_test_files result pattern)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/test/${pattern})
  if(NOT PTRAIL_LLDB)
    file(GLOB_RECURSE left_out ${PROJECT_SOURCE_DIR}/test/commands/*)
    list(REMOVE_ITEM found ${left_out})
  endif()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(ptrail-test-support STATIC ${support_sources})
target_include_directories(ptrail-test-support PUBLIC .)
target_link_libraries(ptrail-test-support PUBLIC ptrail-internal PkgConfig::CMOCKA)

# The failing allocator needs the linker to divert these functions.
set(diverted malloc calloc realloc reallocarray aligned_alloc strdup strndup asprintf vasprintf free)
list(TRANSFORM diverted PREPEND -Wl,--wrap=)

ptrail_find_test_files(unit_tests *_test.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ptrail-test-support)
  if(name MATCHES _allocation_test$)
    target_link_libraries(${name} PRIVATE ${diverted})
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

add_subdirectory(support/fuzz)
ptrail_find_test_files(folder_lists */CMakeLists.txt)
list(REMOVE_ITEM folder_lists ${CMAKE_CURRENT_SOURCE_DIR}/support/fuzz/CMakeLists.txt)
foreach(list IN LISTS folder_lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

if(PTRAIL_LLDB)
  include(lit.cmake)
endif()
