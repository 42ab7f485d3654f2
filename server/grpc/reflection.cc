#include "server/grpc/reflection.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "grpcpp/support/status.h"

namespace loadstone {
namespace {

using grpc::reflection::v1alpha::ServerReflectionRequest;
using grpc::reflection::v1alpha::ServerReflectionResponse;

void SetReflectionError(grpc::StatusCode code, const char* message,
                        ServerReflectionResponse& response) {
  response.mutable_error_response()->set_error_code(code);
  response.mutable_error_response()->set_error_message(message);
}

// Answers with `file`, which may be null, and all that it imports.
void SetReflectedFile(const google::protobuf::FileDescriptor* file,
                      ServerReflectionResponse& response) {
  if (file == nullptr)
    return SetReflectionError(grpc::NOT_FOUND, "no such file or symbol",
                              response);
  std::vector files = {file};
  for (size_t next = 0; next < files.size(); ++next) {
    google::protobuf::FileDescriptorProto described;
    files[next]->CopyTo(&described);
    response.mutable_file_descriptor_response()->add_file_descriptor_proto(
        described.SerializeAsString());
    for (int i = 0; i < files[next]->dependency_count(); ++i) {
      if (!absl::c_linear_search(files, files[next]->dependency(i)))
        files.push_back(files[next]->dependency(i));
    }
  }
}

}  // namespace

ServerReflectionResponse Reflect(const ServerReflectionRequest& request,
                                 absl::Span<const std::string> services) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  ServerReflectionResponse response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  switch (request.message_request_case()) {
    case ServerReflectionRequest::kListServices:
      for (const std::string& name : services)
        response.mutable_list_services_response()->add_service()->set_name(
            name);
      break;
    case ServerReflectionRequest::kFileByFilename:
      SetReflectedFile(pool.FindFileByName(request.file_by_filename()),
                       response);
      break;
    case ServerReflectionRequest::kFileContainingSymbol:
      SetReflectedFile(
          pool.FindFileContainingSymbol(request.file_containing_symbol()),
          response);
      break;
    // No message of the API has extensions.
    case ServerReflectionRequest::kFileContainingExtension:
      SetReflectedFile(nullptr, response);
      break;
    case ServerReflectionRequest::kAllExtensionNumbersOfType:
      response.mutable_all_extension_numbers_response()->set_base_type_name(
          request.all_extension_numbers_of_type());
      break;
    case ServerReflectionRequest::MESSAGE_REQUEST_NOT_SET:
      SetReflectionError(grpc::UNIMPLEMENTED, "the request asks for nothing",
                         response);
  }
  return response;
}

}  // namespace loadstone
