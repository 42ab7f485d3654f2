loadstone_library(codegen RECURSE DEPS loadstone_graph loadstone_burnpack)

# The Rust files of `folder` become one string literal in `output`.
function(embed_helpers folder output)
  file(GLOB helper_files CONFIGURE_DEPENDS "${folder}/*.rs")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${helper_files})
  set(helper_source "")
  foreach(helper_file IN LISTS helper_files)
    file(READ "${helper_file}" text)
    string(APPEND helper_source "\n${text}")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "R\"rust(@helper_source@)rust\"" @ONLY)
endfunction()

embed_helpers(helpers helper_source.inc)
embed_helpers(helpers/burn_0_22 helper_source_0_22.inc)
target_include_directories(loadstone_codegen PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
