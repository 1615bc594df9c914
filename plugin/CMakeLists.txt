find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(CORE_PACKAGES REQUIRED IMPORTED_TARGET json-c libelf libdw libzstd zlib)
find_library(IPT_LIBRARY ipt REQUIRED)
find_path(IPT_INCLUDE_DIR intel-pt.h REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)

# Everything that needs no debugger. The plug-in, the C library and the tests all link this.
file(GLOB core_sources CONFIGURE_DEPENDS
  base/*.c recording/*.c capture/*.c decode/*.c trace/*.c history/*.c)
add_library(ptrail-internal STATIC ${core_sources})
target_include_directories(ptrail-internal PUBLIC . include)
target_include_directories(ptrail-internal SYSTEM PUBLIC ${IPT_INCLUDE_DIR} ${ZYDIS_INCLUDE_DIR})
target_link_libraries(ptrail-internal PUBLIC
  PkgConfig::CORE_PACKAGES ${IPT_LIBRARY} ${ZYDIS_LIBRARY} Threads::Threads m)

# A folder with targets of its own describes them itself.
file(GLOB folder_lists CONFIGURE_DEPENDS capture/*/CMakeLists.txt lldb/CMakeLists.txt
  python/CMakeLists.txt)
foreach(list IN LISTS folder_lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

include(install.cmake)
