loadstone_library(client GRPC DEPS
  loadstone_service_proto absl::span absl::status absl::statusor absl::time)
target_link_libraries(loadstone_client PRIVATE loadstone_io)
target_include_directories(loadstone_client PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(loadstone_client PUBLIC cxx_std_20)
set_target_properties(loadstone_client PROPERTIES EXPORT_NAME client)
add_library(loadstone::client ALIAS loadstone_client)
