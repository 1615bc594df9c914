# The plug-in: the commands, their tables from tablegen/, and the shim around LLDB.
set(LLDB_ROOT /usr/lib/llvm-22 CACHE PATH "The prefix of the LLDB to build for")
find_path(LLDB_INCLUDE_DIR lldb/Interpreter/CommandObject.h
  PATHS ${LLDB_ROOT}/include NO_DEFAULT_PATH NO_CACHE REQUIRED)
find_program(TABLEGEN llvm-tblgen HINTS ${LLDB_ROOT}/bin NO_CACHE REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(tablegen_dir ${PROJECT_SOURCE_DIR}/tablegen)
set(generated_dir ${PROJECT_BINARY_DIR}/generated)
set(tables ${generated_dir}/commands)
file(GLOB definitions CONFIGURE_DEPENDS ${tablegen_dir}/*.td)
set(ordered ${tablegen_dir}/schema.td ${definitions})
list(REMOVE_DUPLICATES ordered)
list(TRANSFORM ordered REPLACE "(.+)" "include \"\\1\"\n")
string(JOIN "" includes ${ordered})
file(CONFIGURE OUTPUT ${tables}/all.td CONTENT "${includes}" @ONLY)
add_custom_command(
  OUTPUT ${tables}/all.json
  BYPRODUCTS ${tables}/tables.h ${tables}/tables.c ${tables}/commands.md
  COMMAND ${TABLEGEN} --dump-json ${tables}/all.td -o ${tables}/all.json
  COMMAND Python3::Interpreter ${tablegen_dir}/generate.py ${tables}/all.json ${tables}
  DEPENDS ${definitions} ${tables}/all.td ${tablegen_dir}/generate.py
  VERBATIM)
add_custom_target(ptrail-tables DEPENDS ${tables}/all.json)
add_custom_target(manual
  COMMAND ${CMAKE_COMMAND} -E copy ${tables}/commands.md ${PROJECT_SOURCE_DIR}/docs/commands.md
  DEPENDS ptrail-tables
  VERBATIM)

file(GLOB command_sources CONFIGURE_DEPENDS ../commands/*.c)
add_library(ptrail-commands STATIC ${command_sources} ${tables}/tables.c)
add_dependencies(ptrail-commands ptrail-tables)
target_include_directories(ptrail-commands PUBLIC ${generated_dir})
target_link_libraries(ptrail-commands PUBLIC ptrail-internal)

# It does not link liblldb; plugin.cpp says why.
file(GLOB shim_sources CONFIGURE_DEPENDS *.cpp)
add_library(ptrail MODULE ${shim_sources})
target_include_directories(ptrail SYSTEM PRIVATE ${LLDB_INCLUDE_DIR})
target_compile_definitions(ptrail PRIVATE LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING)
target_compile_options(ptrail PRIVATE -fno-rtti -fno-exceptions -fplt -ffunction-sections)
set_source_files_properties(
  internals.cpp overlay.cpp live_internals.cpp remote_link.cpp stop_notices.cpp
  PROPERTIES COMPILE_OPTIONS -fno-access-control)
target_link_libraries(ptrail PRIVATE
  -Wl,--whole-archive $<TARGET_FILE:ptrail-internal> -Wl,--no-whole-archive
  ptrail-commands ${CMAKE_DL_LIBS})
target_link_options(ptrail PRIVATE
  LINKER:-z,lazy LINKER:-Bsymbolic LINKER:--gc-sections
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(ptrail PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(ptrail ptrail-qemu)
