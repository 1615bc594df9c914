# The emulator: Valgrind's core and our tool in one static program, which needs no other file.
set(PTRAIL_VALGRIND_ROOT "" CACHE PATH "The prefix of the Valgrind to build with, if not the system's")
set(usual_path "$ENV{PKG_CONFIG_PATH}")
if(PTRAIL_VALGRIND_ROOT)
  set(ENV{PKG_CONFIG_PATH} ${PTRAIL_VALGRIND_ROOT}/lib/pkgconfig)
endif()
unset(VALGRIND_FOUND CACHE) # so that a new root is looked at
pkg_check_modules(VALGRIND REQUIRED QUIET valgrind>=3.19)
pkg_get_variable(load_address valgrind valt_load_address)
set(ENV{PKG_CONFIG_PATH} "${usual_path}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(ptrail-emulator ${sources})
set_target_properties(ptrail-emulator PROPERTIES
  C_EXTENSIONS ON POSITION_INDEPENDENT_CODE OFF RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(ptrail-emulator PRIVATE ..)
target_include_directories(ptrail-emulator SYSTEM PRIVATE ${VALGRIND_INCLUDE_DIRS})
target_compile_definitions(ptrail-emulator PRIVATE
  VGA_amd64=1 VGO_linux=1 VGP_amd64_linux=1 VGPV_amd64_linux_vanilla=1)
# There is no libc, and so no runtime for sanitizers or stack guards. Valgrind's interface passes
# functions as data pointers, which ISO C does not allow.
target_compile_options(ptrail-emulator PRIVATE -O2 -fno-pie -fno-sanitize=all -fno-stack-protector
  -fno-strict-aliasing -U_FORTIFY_SOURCE -Wno-pedantic)

# The linker diverts each function that internals.c has a wrapper for. It can do so only for calls
# from one of Valgrind's objects to another, and says nothing if there are none.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS internals.c)
file(GLOB libraries ${VALGRIND_LIBRARY_DIRS}/*-amd64-linux.a)
execute_process(COMMAND ${CMAKE_NM} --undefined-only ${libraries}
  OUTPUT_VARIABLE called ERROR_QUIET)
file(STRINGS internals.c wrappers REGEX "^WRAP\\(")
foreach(wrapper IN LISTS wrappers)
  string(REGEX REPLACE "^[^,]+, ([A-Za-z0-9_]+).*" "\\1" name "${wrapper}")
  if(NOT called MATCHES " ${name}\n")
    message(FATAL_ERROR "Valgrind ${VALGRIND_VERSION} does not call ${name}, as ptrail expects")
  endif()
  target_link_options(ptrail-emulator PRIVATE -Wl,--wrap=${name})
endforeach()
target_link_options(ptrail-emulator PRIVATE -fno-sanitize=all -static -no-pie -nodefaultlibs
  -nostartfiles -Wl,-u,_start -Wl,-Ttext-segment=${load_address})
target_link_libraries(ptrail-emulator PRIVATE ${VALGRIND_LDFLAGS} gcc-sup-amd64-linux)

add_dependencies(product ptrail-emulator)
install(TARGETS ptrail-emulator RUNTIME DESTINATION ${PTRAIL_PLUGIN_DIR})
