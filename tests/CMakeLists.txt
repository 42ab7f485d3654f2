# Every suite runs under ASan and UBSan, and all but these under TSan too.
set(suites_without_tsan
    # These start no threads.
    base codegen graph tensor view
    # These run gRPC's threads, whose synchronisation TSan cannot see.
    client grpc)

loadstone_add_subdirectories()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*_test.cc")
foreach(source IN LISTS sources)
  string(REGEX REPLACE "/.*" "" folder "${source}")
  if(NOT EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    message(FATAL_ERROR "tests/${source} is in no suite; give its folder a CMakeLists.txt")
  endif()
endforeach()
