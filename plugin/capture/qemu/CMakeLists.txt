# The plug-in that runs inside QEMU. The part of QEMU's interface that it uses is the same from 7.2
# to 10, but QEMU 9 and later refuse a plug-in that declares version 1, and earlier ones version 2.
find_program(PTRAIL_QEMU qemu-x86_64)
set(PTRAIL_QEMU_MAJOR "" CACHE STRING "QEMU's major version; by default that of qemu-x86_64")
set(qemu_major ${PTRAIL_QEMU_MAJOR})
if(NOT qemu_major AND PTRAIL_QEMU)
  execute_process(COMMAND ${PTRAIL_QEMU} --version OUTPUT_VARIABLE qemu_banner)
  string(REGEX MATCH "version ([0-9]+)" qemu_banner "${qemu_banner}")
  set(qemu_major ${CMAKE_MATCH_1})
endif()
if(qemu_major AND qemu_major LESS 9)
  set(interface_version 1)
else()
  set(interface_version 2)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ptrail-qemu MODULE ${sources} ../../base/arena.c ../../base/array.c ../../base/map.c
  ../maps.c)
target_compile_definitions(ptrail-qemu PRIVATE PTRAIL_QEMU_INTERFACE=${interface_version})
target_include_directories(ptrail-qemu PRIVATE ../..)
target_include_directories(ptrail-qemu SYSTEM PRIVATE ${ZYDIS_INCLUDE_DIR})
target_link_libraries(ptrail-qemu PRIVATE ${ZYDIS_LIBRARY} Threads::Threads)
# QEMU has no sanitizer's runtime to offer.
target_compile_options(ptrail-qemu PRIVATE -fno-sanitize=all -ftls-model=initial-exec)
target_link_options(ptrail-qemu PRIVATE -fno-sanitize=all)
add_dependencies(product ptrail-qemu)
install(TARGETS ptrail-qemu LIBRARY DESTINATION ${PTRAIL_PLUGIN_DIR})
