loadstone_library(server RECURSE GRPC DEPS
  loadstone_loader loadstone_codegen loadstone_service_proto
  Boost::headers CLI11::CLI11 OpenSSL::SSL
  gRPC::grpc++_reflection prometheus-cpp::pull spdlog::spdlog)
target_compile_definitions(loadstone_server PUBLIC
  LOADSTONE_VERSION="${PROJECT_VERSION}")
# Beast is slow to compile, so its one user compiles alone.
set_source_files_properties(http/wire.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(loadstone-server app/main.cc)
target_link_libraries(loadstone-server PRIVATE loadstone_server)
target_precompile_headers(loadstone-server REUSE_FROM loadstone_pch_grpc)
