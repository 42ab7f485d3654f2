loadstone_library(codegen RECURSE DEPS loadstone_graph loadstone_burnpack)

# helpers/*.rs become one string literal.
file(GLOB helper_files CONFIGURE_DEPENDS "helpers/*.rs")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${helper_files})
set(helper_source "")
foreach(helper_file IN LISTS helper_files)
  file(READ "${helper_file}" text)
  string(APPEND helper_source "\n${text}")
endforeach()
file(CONFIGURE OUTPUT helper_source.inc CONTENT "R\"rust(@helper_source@)rust\"" @ONLY)
target_include_directories(loadstone_codegen PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
