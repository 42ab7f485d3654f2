#include "server/grpc/service.h"

#include <cerrno>
#include <system_error>
#include <thread>

#include "core/base/status.h"
#include "google/protobuf/arena.h"
#include "grpcpp/impl/codegen/server_callback_handlers.h"
#include "server/grpc/handlers/handlers.h"

namespace loadstone {
namespace {

template <typename Request>
absl::Status ReadAndHandle(absl::Status (*handler)(const Backend&, Request&,
                                                   Call&),
                           const Backend& backend, Call& call) {
  // A request may list many thousands of tensors.
  google::protobuf::Arena arena;
  auto& request =
      *google::protobuf::Arena::CreateMessage<std::remove_const_t<Request>>(
          &arena);
  RETURN_IF_ERROR(call.ReadRequest(request));
  if constexpr (requires { request.model(); })
    call.scope().set_model(request.model());
  absl::Status status = handler(backend, request, call);
  // A handler that changes its request has used it up.
  if (backend.FreeDescriptorsAfter(status) && std::is_const_v<Request> &&
      call.scope().bytes_sent() == 0)
    return handler(backend, request, call);
  return status;
}

template <auto Handler>
absl::Status Handle(const Backend& backend, Call& call) {
  return ReadAndHandle(Handler, backend, call);
}

}  // namespace

struct Service::Method {
  const char* path;
  absl::Status (*handle)(const Backend&, Call&);
  Operation operation;
};

Service::Service(RequestGate& gate, MessageParser& parser, Backend backend)
    : gate_(gate), parser_(parser), backend_(backend) {
#define METHOD(name, access, length)                               \
  {                                                                \
    "/loadstone.v1.ModelService/" #name, Handle<handlers::name>, { \
      #name, Access::access, Operation::Length::length             \
    }                                                              \
  }
  static constexpr Method kMethods[] = {
      METHOD(GetManifest, kRead, kShort),
      METHOD(GetTree, kRead, kShort),
      METHOD(GetConfig, kRead, kShort),
      METHOD(ListFiles, kRead, kShort),
      METHOD(GetGraph, kRead, kStream),
      METHOD(ReadTensors, kRead, kStream),
      METHOD(ShareTensors, kRead, kShort),
      METHOD(GetPorts, kRead, kShort),
      METHOD(PrefetchModel, kRead, kStream),
      METHOD(GetStats, kRead, kStream),
      METHOD(DiffModels, kRead, kStream),
      METHOD(ExportModel, kRead, kStream),
      METHOD(GenerateCode, kRead, kStream),
      METHOD(UploadFile, kWrite, kStream),
      METHOD(QueryUpload, kWrite, kShort),
      METHOD(CreateBundle, kWrite, kShort),
      METHOD(ListModels, kRead, kShort),
      METHOD(DeleteModel, kWrite, kShort),
      METHOD(PublishModel, kWrite, kShort),
      METHOD(GetPublishedModel, kRead, kShort),
      METHOD(UnpublishModel, kWrite, kShort),
      METHOD(ListCachedModels, kWrite, kShort),
      METHOD(EvictCachedModel, kWrite, kShort),
      METHOD(PinModel, kWrite, kStream),
      METHOD(UnpinModel, kWrite, kShort),
  };
#undef METHOD
  // Registered as generated code does it, but every method as a raw two-way
  // stream: on the wire, the other kinds are special cases of that one.
  using grpc::internal::RpcMethod;
  using Handler =
      grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>;
  for (const Method& method : kMethods) {
    AddMethod(new grpc::internal::RpcServiceMethod(
        method.path, RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodRawCallback(
        &method - kMethods,
        new Handler([this, &method](grpc::CallbackServerContext* rpc) {
          return Begin(method, rpc);
        }));
  }
}

Call* Service::Begin(const Method& method, grpc::CallbackServerContext* rpc) {
  auto* const call = new Call(rpc, method.operation, gate_.options(), parser_);
  absl::Status status =
      gate_.Admit(call->scope(), call->Header("authorization"));
  if (status.ok()) {
    try {
      std::thread([this, &method, call] { Run(method, *call); }).detach();
      return call;
    } catch (const std::system_error&) {
      status = SystemError(ENOMEM, "start a thread");
    }
  }
  End(*call, status);
  return call;
}

void Service::Run(const Method& method, Call& call) {
  absl::Status status = RequestGate::Run(
      call.scope(), [&] { return method.handle(backend_, call); });
  if (!HasReason(status, reason::kClientStalled)) status.Update(call.Flush());
  End(call, status);
}

void Service::End(Call& call, const absl::Status& status) {
  gate_.Finish(call.scope(), status);
  call.End(status);
}

}  // namespace loadstone
