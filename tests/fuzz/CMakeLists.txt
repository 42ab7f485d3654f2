# A libFuzzer program for each source. As a test, it replays its seeds.
if(NOT LOADSTONE_SANITIZE)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS "*_fuzzer.cc")
foreach(source IN LISTS sources)
  cmake_path(GET source STEM fuzzer)
  string(REPLACE "_fuzzer" "" name ${fuzzer})
  add_executable(${fuzzer} "${source}")
  target_link_libraries(${fuzzer} PRIVATE loadstone_loader loadstone_codegen)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  target_precompile_headers(${fuzzer} REUSE_FROM loadstone_pch_core)
  add_dependencies(core_tests ${fuzzer})
  add_test(NAME ${fuzzer}
           COMMAND ${fuzzer} -runs=0 "${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name}")
  set_tests_properties(${fuzzer} PROPERTIES LABELS core)
endforeach()
