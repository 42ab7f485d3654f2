loadstone_library(server RECURSE GRPC DEPS
  loadstone_loader loadstone_codegen loadstone_values loadstone_service_proto
  Boost::headers CLI11::CLI11 OpenSSL::SSL
  prometheus-cpp::core spdlog::spdlog ZLIB::ZLIB)
target_compile_definitions(loadstone_server PUBLIC
  LOADSTONE_VERSION="${PROJECT_VERSION}")
# Beast is slow to compile, so its one user compiles alone.
set_source_files_properties(http/wire.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Only the program replaces operator new, and not the tests that use the library.
get_target_property(sources loadstone_server SOURCES)
list(FILTER sources EXCLUDE REGEX "/metered_heap\\.cc$")
set_target_properties(loadstone_server PROPERTIES SOURCES "${sources}")

add_executable(loadstone-server app/main.cc)
if(NOT LOADSTONE_SANITIZE) # A sanitiser needs its own operator new.
  target_sources(loadstone-server PRIVATE app/metered_heap.cc)
endif()
target_link_libraries(loadstone-server PRIVATE loadstone_server)
target_precompile_headers(loadstone-server REUSE_FROM loadstone_pch_grpc)
