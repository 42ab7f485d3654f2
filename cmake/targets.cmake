# How a folder becomes a target. Its sources are the *.cc files in it and, with
# RECURSE, below it.

# One -fPIC for libraries and programs lets them share precompiled headers.
add_compile_options(-fPIC -Wall -Wextra -Wno-sign-compare
                    -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 raises these falsely inside std::string and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
  # Folding the methods of two InlinedVectors into one raises -Warray-bounds.
  add_compile_options(-fno-ipa-icf)
elseif(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 18)
  # Mangle templates as the distribution's Abseil was.
  add_compile_options(-fclang-abi-compat=17)
endif()
if(LOADSTONE_SANITIZE STREQUAL "address")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -gline-tables-only)
  add_link_options(-fsanitize=address,undefined)
elseif(LOADSTONE_SANITIZE STREQUAL "thread")
  add_compile_options(-fsanitize=thread -gline-tables-only)
  add_link_options(-fsanitize=thread)
elseif(LOADSTONE_SANITIZE)
  message(FATAL_ERROR "LOADSTONE_SANITIZE must be address or thread")
endif()
# The scripts ask for unity builds, which take a third of the time. So names
# must differ between the files of a target, in unnamed namespaces too.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 24)
include_directories("${PROJECT_SOURCE_DIR}")

function(loadstone_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS "*/CMakeLists.txt")
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    if(LOADSTONE_BUILD_TESTS OR NOT folder STREQUAL "${PROJECT_SOURCE_DIR}/tests")
      add_subdirectory("${folder}")
    endif()
  endforeach()
endfunction()

# Defines loadstone_pch_NAME: the common headers and those given after LIBRARY.
function(loadstone_precompile name library)
  set(source "${PROJECT_BINARY_DIR}/pch_${name}.cc")
  file(CONFIGURE OUTPUT "${source}" CONTENT "")
  add_library(loadstone_pch_${name} OBJECT "${source}")
  target_link_libraries(loadstone_pch_${name} PRIVATE absl::base ${library})
  target_precompile_headers(loadstone_pch_${name} PRIVATE
                            "${PROJECT_SOURCE_DIR}/cmake/precompiled.h" ${ARGN})
endfunction()
loadstone_precompile(core protobuf::libprotobuf)
loadstone_precompile(grpc gRPC::grpc++ <grpcpp/grpcpp.h>)

# loadstone_library(NAME [RECURSE] [GRPC] DEPS ...) defines loadstone_NAME from
# every source but main.cc. GRPC precompiles gRPC's headers too.
function(loadstone_library name)
  cmake_parse_arguments(arg "RECURSE;GRPC" "" "DEPS" ${ARGN})
  if(arg_RECURSE)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS "*.cc")
  else()
    file(GLOB sources CONFIGURE_DEPENDS "*.cc")
  endif()
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(loadstone_${name} STATIC ${sources})
  target_link_libraries(loadstone_${name} PUBLIC ${arg_DEPS})
  if(arg_GRPC)
    target_precompile_headers(loadstone_${name} REUSE_FROM loadstone_pch_grpc)
  else()
    target_precompile_headers(loadstone_${name} REUSE_FROM loadstone_pch_core)
  endif()
endfunction()

# loadstone_test(NAME DEPS ...) defines the GoogleTest program NAME_test. Tests
# are not optimised: they compile for longer than they run.
function(loadstone_test name)
  cmake_parse_arguments(arg "" "" "DEPS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "*.cc")
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE
                        loadstone_test_support GTest::gmock_main ${arg_DEPS})
  target_compile_options(${name}_test PRIVATE -O0)
  target_precompile_headers(${name}_test REUSE_FROM loadstone_pch_test)
  if(LOADSTONE_SANITIZE STREQUAL "thread" AND name IN_LIST suites_without_tsan)
    return()
  endif()
  add_dependencies(test_programs ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endfunction()
