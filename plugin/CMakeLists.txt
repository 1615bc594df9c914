find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CORE_PACKAGES REQUIRED IMPORTED_TARGET json-c libelf libdw libzstd zlib)
find_library(IPT_LIBRARY ipt REQUIRED)
find_path(IPT_INCLUDE_DIR intel-pt.h REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)

# Everything that needs no debugger. The plug-in, the C library and the tests all link this.
set(core_folders base recording capture decode trace symbols stack values navigate analysis server)
list(TRANSFORM core_folders APPEND /*.c)
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS ${core_folders})
add_library(ptrail-internal STATIC ${core_sources})
target_include_directories(ptrail-internal PUBLIC . include)
target_include_directories(ptrail-internal SYSTEM PUBLIC ${IPT_INCLUDE_DIR} ${ZYDIS_INCLUDE_DIR})
target_link_libraries(ptrail-internal PUBLIC
  PkgConfig::CORE_PACKAGES ${IPT_LIBRARY} ${ZYDIS_LIBRARY} Threads::Threads m)

# All that is installed, without the tests.
add_custom_target(product)

add_subdirectory(valgrind)
if(PTRAIL_LLDB)
  file(STRINGS ${LLDB_ROOT}/include/llvm/Config/llvm-config.h LLDB_MAJOR
    REGEX "define LLVM_VERSION_MAJOR")
  string(REGEX MATCH "[0-9]+" LLDB_MAJOR "${LLDB_MAJOR}")
  add_subdirectory(commands)
  add_subdirectory(launcher)
  add_subdirectory(lldb)
  add_subdirectory(python)
endif()

include(install.cmake)
