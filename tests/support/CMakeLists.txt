file(GLOB sources CONFIGURE_DEPENDS "*.cc")
add_library(loadstone_test_support STATIC ${sources})
target_link_libraries(loadstone_test_support PUBLIC loadstone_io GTest::gmock)
target_compile_options(loadstone_test_support PRIVATE -O0)
target_precompile_headers(loadstone_test_support REUSE_FROM loadstone_pch_test)

# Defined in every build, so that clang-tidy sees it, but linked only for TSan.
set(wrappers "${CMAKE_CURRENT_SOURCE_DIR}/tsan/absl_wrappers.cc")
add_library(loadstone_tsan_wrappers STATIC EXCLUDE_FROM_ALL "${wrappers}")
if(LOADSTONE_SANITIZE STREQUAL "thread")
  target_link_libraries(loadstone_test_support PUBLIC loadstone_tsan_wrappers)
  # Each mangled name in that file is that of a function to wrap.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${wrappers}")
  file(READ "${wrappers}" text)
  string(REGEX MATCHALL "_ZN[A-Za-z0-9_]+" symbols "${text}")
  list(TRANSFORM symbols PREPEND "LINKER:--wrap=")
  target_link_options(loadstone_tsan_wrappers INTERFACE ${symbols})
endif()
