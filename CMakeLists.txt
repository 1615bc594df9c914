cmake_minimum_required(VERSION 3.21)
project(ptrail VERSION 0.1.0 DESCRIPTION "Intel Processor Trace for LLDB" LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(PTRAIL_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
option(PTRAIL_WERROR "Treat compiler warnings as errors" OFF)
option(PTRAIL_TESTS "Build the tests and benchmarks" ON)
option(PTRAIL_LLDB "Build the LLDB plug-in, and not only the C library" ON)
if(PTRAIL_LLDB)
  enable_language(CXX)
  set(LLDB_ROOT /usr/lib/llvm-22 CACHE PATH "The prefix of the LLDB to build for")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=) # a build never names its checkout
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
  "$<$<COMPILE_LANGUAGE:C>:-Wpedantic;-Wshadow;-Wmissing-prototypes>"
  $<$<BOOL:${PTRAIL_WERROR}>:-Werror>)
if(PTRAIL_SANITIZE)
  add_compile_options(-fsanitize=${PTRAIL_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PTRAIL_SANITIZE})
endif()

include(GNUInstallDirs)
set(PTRAIL_PLUGIN_DIR ${CMAKE_INSTALL_LIBDIR}/ptrail) # the plug-in and its companions
add_subdirectory(plugin)
if(PTRAIL_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
