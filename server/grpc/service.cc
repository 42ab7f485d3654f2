#include "server/grpc/service.h"

#include <unistd.h>

#include <cerrno>
#include <exception>
#include <new>
#include <string>
#include <system_error>
#include <thread>
#include <tuple>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "google/protobuf/arena.h"
#include "grpcpp/impl/codegen/server_callback_handlers.h"
#include "server/telemetry/log.h"

namespace loadstone {
namespace {

constexpr char kRequestIdHeader[] = "x-request-id";
constexpr int kStreamNiceness = 12;

// A URL that is not ours may be signed or hold a password.
std::string ForTheLog(const std::string& model) {
  const size_t end = model.find("://");
  const bool ours = model.starts_with("hf://") || model.starts_with("s3://");
  return end == std::string::npos || ours ? model
                                          : model.substr(0, end) + "://...";
}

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
    call.set_model(ForTheLog(request.model()));
  return handler(backend, request, call);
}

template <auto Handler>
absl::Status Handle(const Backend& backend, Call& call) {
  return ReadAndHandle(Handler, backend, call);
}

absl::string_view Header(const grpc::CallbackServerContext& rpc,
                         const char* name) {
  const auto found = rpc.client_metadata().find(name);
  if (found == rpc.client_metadata().end()) return {};
  return {found->second.data(), found->second.size()};
}

// The caller's, if it is fit to be sent back and logged.
std::string RequestId(const grpc::CallbackServerContext& rpc) {
  const absl::string_view given = Header(rpc, kRequestIdHeader);
  const bool plain = absl::c_all_of(given, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_.", c);
  });
  return plain && !given.empty() && given.size() <= 64 ? std::string(given)
                                                       : RandomHex(8);
}

}  // namespace

struct Service::Method {
  const char* path;
  absl::Status (*handle)(const Backend&, Call&);
  Access access;
  Admission Service::* admission;

  std::string name() const { return std::string(BaseName(path)); }
};

struct Service::Arrival {
  const Method& method;
  absl::Time time;
  std::string request_id;
  std::string peer;
};

Service::Service(const Options& options, Backend backend, const Tokens* tokens,
                 Metrics& metrics)
    : options_(options),
      backend_(backend),
      tokens_(tokens),
      metrics_(metrics),
      streams_(options.max_streams),
      calls_(options.max_calls) {
#define METHOD(name, access, admission)                          \
  {                                                              \
    "/loadstone.v1.ModelService/" #name, Handle<handlers::name>, \
        Access::access, &Service::admission                      \
  }
  static constexpr Method kMethods[] = {
      METHOD(GetManifest, kRead, calls_),
      METHOD(GetTree, kRead, calls_),
      METHOD(GetConfig, kRead, calls_),
      METHOD(GetGraph, kRead, streams_),
      METHOD(ReadTensors, kRead, streams_),
      METHOD(ShareTensors, kRead, calls_),
      METHOD(PrefetchModel, kRead, streams_),
      METHOD(ExportModel, kRead, streams_),
      METHOD(GenerateCode, kRead, streams_),
      METHOD(UploadFile, kWrite, streams_),
      METHOD(QueryUpload, kWrite, calls_),
      METHOD(CreateBundle, kWrite, calls_),
      METHOD(ListModels, kRead, calls_),
      METHOD(DeleteModel, kWrite, calls_),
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
  metrics.AddGauge("loadstone_open_streams", "Streaming calls under way.",
                   [this] { return streams_.size(); });
  metrics.AddGauge("loadstone_open_calls", "Other calls under way.",
                   [this] { return calls_.size(); });
}

Call* Service::Begin(const Method& method, grpc::CallbackServerContext* rpc) {
  const Arrival arrival = {method, absl::Now(), RequestId(*rpc), rpc->peer()};
  rpc->AddTrailingMetadata(kRequestIdHeader, arrival.request_id);
  auto* const call =
      new Call(rpc, options_.limits, absl::Seconds(options_.stall_seconds));

  absl::Status status;
  if (tokens_ != nullptr)
    status = tokens_->Authorize(Header(*rpc, "authorization"), method.access);
  if (status.ok()) status = (this->*method.admission).Admit(*call);
  if (status.ok()) {
    try {
      std::thread([this, arrival, call] {
        // On Linux this lowers one thread's priority, so that short calls do
        // not queue behind streams for a core.
        if (arrival.method.admission == &Service::streams_) {
          std::ignore = nice(kStreamNiceness);
        }
        End(arrival, *call, Run(arrival.method, *call));
      }).detach();
      return call;
    } catch (const std::system_error&) {
      status = SystemError(ENOMEM, "start a thread");
    }
  }
  End(arrival, *call, status);
  return call;
}

absl::Status Service::Run(const Method& method, Call& call) const {
  absl::Status status;
  try {
    status = method.handle(backend_, call);
  } catch (const std::bad_alloc&) {
    status = SystemError(ENOMEM, "finish the call");
  } catch (const std::exception& error) {
    status = Error(reason::kInternalError, "the call failed unexpectedly (",
                   error.what(), "); please report this");
  }
  if (!HasReason(status, reason::kClientStalled)) status.Update(call.Flush());
  return status;
}

void Service::End(const Arrival& arrival, Call& call,
                  const absl::Status& status) {
  (this->*arrival.method.admission).Release(call);
  const absl::Duration time = absl::Now() - arrival.time;
  metrics_.RecordCall(arrival.method.name(), status.code(), time,
                      call.bytes_received(), call.bytes_sent());
  const bool our_fault = absl::IsInternal(status) || absl::IsDataLoss(status);
  LogLine(our_fault ? LogLevel::kError : LogLevel::kInfo, "call")
      .Add("request_id", arrival.request_id)
      .Add("method", arrival.method.name())
      .Add("peer", arrival.peer)
      .Add("model", call.model())
      .Add("code", absl::StatusCodeToString(status.code()))
      .Add("reason", ReasonOf(status))
      .Add("error", status.message())
      .Add("duration_us", absl::ToInt64Microseconds(time))
      .Add("received_bytes", call.bytes_received())
      .Add("sent_bytes", call.bytes_sent());
  call.End(status);
}

}  // namespace loadstone
