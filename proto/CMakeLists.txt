# loadstone_proto has the messages, loadstone_service_proto the service.
set(generated "${CMAKE_CURRENT_BINARY_DIR}")
set(CMAKE_UNITY_BUILD OFF) # Generated files repeat their static names.
file(GLOB_RECURSE protos CONFIGURE_DEPENDS
     RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" "*.proto")

foreach(proto IN LISTS protos)
  string(REGEX REPLACE "\\.proto$" "" stem "${generated}/${proto}")
  set(outputs "${stem}.pb.cc" "${stem}.pb.h")
  set(plugin)
  if(proto MATCHES "_service\\.proto$")
    list(APPEND outputs "${stem}.grpc.pb.cc" "${stem}.grpc.pb.h")
    list(APPEND service_sources ${outputs})
    set(plugin "--grpc_out=${generated}"
        "--plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
  else()
    list(APPEND message_sources ${outputs})
  endif()
  # Going by way of a descriptor set puts JSON names into what reflection serves.
  # Without them grpcurl prints next_page_token, not the standard nextPageToken.
  cmake_path(GET stem PARENT_PATH folder)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND protobuf::protoc "-I${CMAKE_CURRENT_SOURCE_DIR}" --include_imports
            "--descriptor_set_out=${stem}.binpb" "${proto}"
    COMMAND protobuf::protoc "--descriptor_set_in=${stem}.binpb"
            "--cpp_out=${generated}" ${plugin} "${proto}"
    DEPENDS "${proto}"
    VERBATIM)
endforeach()

add_library(loadstone_proto STATIC ${message_sources})
target_include_directories(loadstone_proto SYSTEM PUBLIC
                           "$<BUILD_INTERFACE:${generated}>")
target_link_libraries(loadstone_proto PUBLIC protobuf::libprotobuf)
target_precompile_headers(loadstone_proto REUSE_FROM loadstone_pch_core)

add_library(loadstone_service_proto STATIC ${service_sources})
target_link_libraries(loadstone_service_proto PUBLIC loadstone_proto gRPC::grpc++)
target_precompile_headers(loadstone_service_proto REUSE_FROM loadstone_pch_grpc)
