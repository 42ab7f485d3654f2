#include "server/request/request_gate.h"

#include <cerrno>
#include <exception>
#include <new>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/telemetry/log.h"

namespace loadstone {

RequestGate::RequestGate(const Options& options, const Tokens* tokens,
                         MemoryBudget& memory, Metrics& metrics)
    : options_(options),
      tokens_(tokens),
      memory_(memory),
      metrics_(metrics),
      streams_(options.max_streams),
      calls_(options.max_calls) {
  metrics.AddGauge("loadstone_open_streams", "Streaming calls under way.",
                   [this] { return streams_.size(); });
  metrics.AddGauge("loadstone_open_calls", "Other calls under way.",
                   [this] { return calls_.size(); });
}

Admission& RequestGate::AdmissionFor(const RequestScope& request) {
  return request.operation().length == Operation::Length::kStream ? streams_
                                                                  : calls_;
}

absl::Status RequestGate::Admit(RequestScope& request,
                                absl::string_view authorization) {
  if (options_.read_only && request.operation().access == Access::kWrite) {
    return Error(reason::kInvalidConfiguration,
                 "a private server stores nothing; name files by their paths, "
                 "or call a server that lasts");
  }
  if (tokens_ != nullptr) {
    ASSIGN_OR_RETURN(
        Caller caller,
        tokens_->Authorize(authorization, request.operation().access));
    request.set_caller(std::move(caller));
  }
  request.set_memory(&memory_);
  // So few streams hardly delay a cheap call, and at a low priority a receiver
  // on the same host would interrupt them for every few packets.
  static const size_t kFewStreams = 2 * std::thread::hardware_concurrency();
  if (request.operation().length == Operation::Length::kStream &&
      streams_.size() < kFewStreams) {
    request.KeepPriority();
  }
  return AdmissionFor(request).Admit(request);
}

absl::Status RequestGate::Run(RequestScope& request,
                              absl::FunctionRef<absl::Status()> handler) {
  if (request.operation().length == Operation::Length::kStream) {
    // Two messages of the usual size, and the scratch memory to fill one.
    constexpr uint64_t kStreamBytes = 3 * kMiB;

    RETURN_IF_ERROR(request.Reserve(kStreamBytes));
  }
  try {
    return handler();
  } catch (const std::bad_alloc&) {
    return SystemError(ENOMEM, "finish the call");
  } catch (const std::exception& error) {
    return Error(reason::kInternalError, "the call failed unexpectedly (",
                 error.what(), "); please report this");
  }
}

bool RequestGate::EvictForMemory(const std::string& name,
                                 bool only_if_stalled) {
  const auto evict = [&](bool stalled) {
    return streams_.EvictOne(name, stalled, "memory-bytes") ||
           calls_.EvictOne(name, stalled, "memory-bytes");
  };
  return evict(true) || (!only_if_stalled && evict(false));
}

void RequestGate::Finish(RequestScope& request, const absl::Status& status) {
  AdmissionFor(request).Release(request);
  request.set_memory(nullptr);
  const absl::Duration time = absl::Now() - request.start();
  const char* const method = request.operation().name;
  metrics_.RecordCall(method, status.code(), time, request.bytes_received(),
                      request.bytes_sent());
  const bool our_fault = absl::IsInternal(status) || absl::IsDataLoss(status);
  LogLine(our_fault ? LogLevel::kError : LogLevel::kInfo, "call")
      .Add("request_id", request.request_id())
      .Add("method", method)
      .Add("peer", request.peer())
      .Add("caller", request.caller().name)
      .Add("model", request.model())
      .Add("code", absl::StatusCodeToString(status.code()))
      .Add("reason", ReasonOf(status))
      .Add("error", status.message())
      .Add("duration_us", absl::ToInt64Microseconds(time))
      .Add("received_bytes", request.bytes_received())
      .Add("sent_bytes", request.bytes_sent());
}

}  // namespace loadstone
