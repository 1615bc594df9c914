# The plug-in: the shim around LLDB, with the commands and the core.
find_path(LLDB_INCLUDE_DIR lldb/Interpreter/CommandObject.h
  PATHS ${LLDB_ROOT}/include NO_DEFAULT_PATH NO_CACHE REQUIRED)

# It does not link liblldb; plugin.cpp says why.
file(GLOB_RECURSE shim_sources CONFIGURE_DEPENDS *.cpp)
add_library(ptrail MODULE ${shim_sources})
target_include_directories(ptrail SYSTEM PRIVATE ${LLDB_INCLUDE_DIR})
target_compile_definitions(ptrail PRIVATE LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING)
target_compile_options(ptrail PRIVATE -fno-rtti -fno-exceptions -fplt -ffunction-sections)
file(GLOB_RECURSE internal_sources CONFIGURE_DEPENDS internals/*.cpp)
set_source_files_properties(${internal_sources} PROPERTIES COMPILE_OPTIONS -fno-access-control)
target_link_libraries(ptrail PRIVATE
  -Wl,--whole-archive $<TARGET_FILE:ptrail-internal> -Wl,--no-whole-archive
  ptrail-commands ${CMAKE_DL_LIBS})
target_link_options(ptrail PRIVATE
  LINKER:-z,lazy LINKER:-Bsymbolic LINKER:--gc-sections
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ptrail PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(product ptrail)
install(TARGETS ptrail LIBRARY DESTINATION ${PTRAIL_PLUGIN_DIR})
