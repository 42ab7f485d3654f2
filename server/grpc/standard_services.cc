#include "server/grpc/standard_services.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "grpc/health/v1/health.pb.h"
#include "grpcpp/impl/codegen/server_callback_handlers.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "grpcpp/support/server_callback.h"
#include "server/grpc/call.h"
#include "server/grpc/decompress.h"
#include "server/grpc/reflection.h"

namespace loadstone {
namespace {

using grpc::health::v1::HealthCheckResponse;

constexpr Limit kTokenlessMessageBytes = {"max-tokenless-bytes", 4 * kKiB};
constexpr size_t kMaxReceivingCalls = 256;
constexpr size_t kMaxWatches = 4096;
constexpr uint64_t kMaxUnchargedGrowthBytes = 16 * kMiB;
constexpr absl::Duration kWatchdogInterval = absl::Milliseconds(5);
// Time for gRPC to free a call's buffers. If their pages stayed, the next call
// could fill them unseen, and then take more.
constexpr absl::Duration kTrimDelay = absl::Milliseconds(100);

absl::Status ParseTokenless(grpc::ByteBuffer& bytes,
                            google::protobuf::Message& message) {
  const auto check = [](uint64_t size) {
    return kTokenlessMessageBytes.Check(size, "the request's size");
  };
  RETURN_IF_ERROR(check(bytes.Length()));
  RETURN_IF_ERROR(Decompress(bytes, check));
  grpc::ProtoBufferReader reader(&bytes);
  if (message.ParseFromZeroCopyStream(&reader)) return absl::OkStatus();
  return Error(reason::kInvalidRequest, "the request is not a valid ",
               message.GetTypeName());
}

absl::Status NoRoomForTokenless() {
  return Error(reason::kOverloaded,
               "the server has no room for calls without a token; try again");
}

absl::Status ServerStopping() {
  return Error(reason::kOverloaded,
               "the server is stopping; use another replica");
}

}  // namespace

// One call. Its public methods need the services' mutex.
class StandardServices::Reactor final
    : public grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  enum class Method { kCheck, kWatch, kReflect };

  Reactor(StandardServices& services, Method method,
          grpc::CallbackServerContext& rpc)
      : services_(services),
        method_(method),
        rpc_(rpc),
        least_resident_(services.memory_.resident_bytes()),
        charged_at_start_(services.memory_.charged_bytes()) {
    const absl::MutexLock lock(&services_.mutex_);
    if (services_.receiving_.size() == kMaxReceivingCalls)
      services_.receiving_.front()->Abort(NoRoomForTokenless());
    MoveTo(&services_.receiving_);
    StartRead(&incoming_);
    if (services_.stopped_) Stop();
  }

  // Whether the process has grown by more than its charges explain.
  bool SawGrowth(uint64_t resident, uint64_t charged) {
    least_resident_ = std::min(least_resident_, resident);
    const uint64_t explained = charged - std::min(charged, charged_at_start_);
    return resident > least_resident_ + explained + kMaxUnchargedGrowthBytes;
  }

  // Tells a watcher of a change.
  void Update() {
    if (!watched_.has_value() || writing_ || finished_) return;
    HealthCheckResponse response;
    response.set_status(StatusOf(*watched_));
    if (response.status() == std::exchange(told_, response.status())) return;
    Write(response);
  }

  void Stop() { End(ToRpcStatus(ServerStopping())); }

  // Ends the call even if its client has stopped reading.
  void Abort(const absl::Status& status) {
    services_.trim_at_ = std::min(services_.trim_at_, absl::Now() + kTrimDelay);
    if (writing_) rpc_.TryCancel();
    MoveTo(nullptr);
    End(ToRpcStatus(status));
  }

 private:
  void OnReadDone(bool ok) override {
    const absl::MutexLock lock(&services_.mutex_);
    if (outcome_.has_value()) return;
    const absl::Status status = ok ? Answer() : NoteEndOfRequests();
    incoming_.Clear();
    if (!status.ok()) Abort(status);
  }

  void OnWriteDone(bool ok) override {
    const absl::MutexLock lock(&services_.mutex_);
    writing_ = false;
    if (!ok) return End(grpc::Status::CANCELLED);
    Update();
    if (outcome_.has_value()) return End(*outcome_);
    if (method_ == Method::kReflect) StartRead(&incoming_);
  }

  void OnCancel() override {
    const absl::MutexLock lock(&services_.mutex_);
    End(grpc::Status::CANCELLED);
  }

  void OnDone() override {
    // Whoever ended the call may still hold the mutex, and be using this.
    {
      const absl::MutexLock lock(&services_.mutex_);
    }
    delete this;
  }

  absl::Status Answer() {
    if (method_ == Method::kReflect) {
      grpc::reflection::v1alpha::ServerReflectionRequest request;
      RETURN_IF_ERROR(ParseTokenless(incoming_, request));
      Write(Reflect(request, services_.names_));
      return absl::OkStatus();
    }
    if (watched_.has_value())
      return Error(reason::kInvalidRequest, "Watch takes just one request");
    grpc::health::v1::HealthCheckRequest request;
    RETURN_IF_ERROR(ParseTokenless(incoming_, request));
    if (method_ == Method::kWatch) {
      watched_ = request.service();
      Update();
      StartRead(&unexpected_);
      return absl::OkStatus();
    }
    // It reads nothing more, so the watchdog need not end it.
    MoveTo(nullptr);
    HealthCheckResponse response;
    response.set_status(StatusOf(request.service()));
    if (response.status() == HealthCheckResponse::SERVICE_UNKNOWN) {
      End({grpc::NOT_FOUND, "the server has no such service"});
    } else {
      Write(response);
      End(grpc::Status::OK);
    }
    return absl::OkStatus();
  }

  absl::Status NoteEndOfRequests() {
    if (method_ == Method::kReflect) {
      End(grpc::Status::OK);
      return absl::OkStatus();
    }
    if (!watched_.has_value())
      return Error(reason::kInvalidRequest, "the call has no message");
    if (services_.watching_.size() == kMaxWatches) return NoRoomForTokenless();
    MoveTo(&services_.watching_);
    return absl::OkStatus();
  }

  HealthCheckResponse::ServingStatus StatusOf(const std::string& name) const {
    if (!name.empty() && name != "loadstone.v1.ModelService")
      return HealthCheckResponse::SERVICE_UNKNOWN;
    return services_.serving_ ? HealthCheckResponse::SERVING
                              : HealthCheckResponse::NOT_SERVING;
  }

  void Write(const google::protobuf::Message& message) {
    const grpc::Slice slice(message.SerializeAsString());
    outgoing_ = grpc::ByteBuffer(&slice, 1);
    writing_ = true;
    StartWrite(&outgoing_);
  }

  // Sends the status once the write that is under way has ended. Until then
  // the client can still send, so the watchdog must keep this call in sight.
  void End(const grpc::Status& status) {
    if (!outcome_.has_value()) outcome_ = status;
    if (writing_ || std::exchange(finished_, true)) return;
    MoveTo(nullptr);
    Finish(*outcome_);
  }

  void MoveTo(std::list<Reactor*>* list) {
    if (list_ != nullptr) list_->erase(place_);
    list_ = list;
    if (list_ != nullptr) place_ = list_->insert(list_->end(), this);
  }

  StandardServices& services_;
  const Method method_;
  grpc::CallbackServerContext& rpc_;
  uint64_t least_resident_;
  const uint64_t charged_at_start_;

  std::list<Reactor*>* list_ = nullptr;
  std::list<Reactor*>::iterator place_;
  grpc::ByteBuffer incoming_;
  // For a watch's second read, which should find only the end of its requests.
  grpc::ByteBuffer unexpected_;
  grpc::ByteBuffer outgoing_;
  std::optional<std::string> watched_;
  HealthCheckResponse::ServingStatus told_ = HealthCheckResponse::UNKNOWN;
  bool writing_ = false;
  std::optional<grpc::Status> outcome_;
  bool finished_ = false;
};

StandardServices::StandardServices(const MemoryBudget& memory,
                                   std::vector<std::string> others)
    : memory_(memory), names_(std::move(others)) {
  names_.emplace_back("grpc.health.v1.Health");
  names_.emplace_back("grpc.reflection.v1alpha.ServerReflection");
  static constexpr std::pair<const char*, Reactor::Method> kMethods[] = {
      {"/grpc.health.v1.Health/Check", Reactor::Method::kCheck},
      {"/grpc.health.v1.Health/Watch", Reactor::Method::kWatch},
      {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
       Reactor::Method::kReflect}};
  using Handler =
      grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>;
  for (const auto& method : kMethods) {
    AddMethod(new grpc::internal::RpcServiceMethod(
        method.first, grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodRawCallback(
        &method - kMethods,
        new Handler([this, &method](grpc::CallbackServerContext* rpc) {
          return new Reactor(*this, method.second, *rpc);
        }));
  }
  watchdog_ = std::thread([this] { WatchMemory(); });
}

StandardServices::~StandardServices() {
  {
    const absl::MutexLock lock(&mutex_);
    destroyed_ = true;
  }
  watchdog_.join();
}

void StandardServices::SetServing(bool serving) {
  const absl::MutexLock lock(&mutex_);
  if (std::exchange(serving_, serving) == serving) return;
  for (const auto* list : {&receiving_, &watching_}) {
    for (Reactor* reactor : *list) reactor->Update();
  }
}

void StandardServices::Stop() {
  const absl::MutexLock lock(&mutex_);
  stopped_ = true;
  // A call that ends leaves its list, so these are copies.
  for (const std::list<Reactor*>& list : {receiving_, watching_}) {
    for (Reactor* reactor : list) reactor->Stop();
  }
}

void StandardServices::WatchMemory() {
  const auto has_work = [this] {
    return destroyed_ || !receiving_.empty() ||
           trim_at_ != absl::InfiniteFuture();
  };
  for (bool trim = false;;) {
    if (trim) memory_.Trim();
    absl::SleepFor(kWatchdogInterval);
    const absl::MutexLock lock(&mutex_, absl::Condition(&has_work));
    if (destroyed_) return;
    trim = absl::Now() >= trim_at_;
    if (trim) trim_at_ = absl::InfiniteFuture();
    const uint64_t resident = memory_.resident_bytes();
    const uint64_t charged = memory_.charged_bytes();
    for (auto next = receiving_.begin(); next != receiving_.end();) {
      Reactor& reactor = **next++;
      if (reactor.SawGrowth(resident, charged))
        reactor.Abort(NoRoomForTokenless());
    }
  }
}

}  // namespace loadstone
