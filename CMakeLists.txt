cmake_minimum_required(VERSION 3.25)
project(loadstone VERSION 0.1.0 LANGUAGES C CXX)

option(LOADSTONE_BUILD_TESTS "Build the tests and benchmarks" ON)
set(LOADSTONE_SANITIZE "" CACHE STRING
    "address (ASan, UBSan and the fuzzers) or thread (TSan); needs Clang")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

if(LOADSTONE_BUILD_TESTS)
  enable_testing()
  add_custom_target(test_programs) # All that ctest runs.
  find_package(GTest REQUIRED)
  loadstone_precompile(test GTest::gmock <gmock/gmock.h> <gtest/gtest.h>)
  target_compile_options(loadstone_pch_test PRIVATE -O0)
endif()

loadstone_add_subdirectories()
include(cmake/install.cmake)
