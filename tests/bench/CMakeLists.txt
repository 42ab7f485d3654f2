file(GLOB sources CONFIGURE_DEPENDS "*.cc")
add_executable(loadstone-bench ${sources})
target_link_libraries(loadstone-bench PRIVATE
  loadstone_client loadstone_formats loadstone_service_proto loadstone_view PkgConfig::isal)
target_precompile_headers(loadstone-bench REUSE_FROM loadstone_pch_grpc)
