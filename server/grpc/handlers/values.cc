// The calls that look at tensors' values without sending them.

#include <cstdint>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/memory/memory_budget.h"
#include "core/values/diff.h"
#include "core/values/stats.h"
#include "server/grpc/handlers/handlers.h"

namespace loadstone::handlers {
namespace {

// `memory` must outlive the result.
values::Scan::GrowMemory GrowerOf(MemoryCharge& memory, Call& call) {
  return [&memory, &call](uint64_t bytes) {
    return memory.GrowTo(bytes, call.context());
  };
}

// Gathers results and progress into messages, and sends one when it is large or
// the last was a while ago.
template <typename Response>
class ReportStream {
 public:
  explicit ReportStream(Call& call) : call_(call) {}

  // The message that will be sent next.
  Response& next() { return next_; }

  // Call this with the size of each item after adding it to next().
  absl::Status Added(uint64_t bytes) {
    // With its tag and length.
    pending_bytes_ += bytes + 8;
    return pending_bytes_ >= kMiB ? Send() : absl::OkStatus();
  }

  absl::Status AddWarnings(const ResolvedView& view, const std::string& lead) {
    for (const std::string& warning : view.warnings()) {
      next_.add_warnings(lead + warning);
      RETURN_IF_ERROR(Added(lead.size() + warning.size()));
    }
    return absl::OkStatus();
  }

  values::Scan::Progress progress() {
    return [this](uint64_t done, uint64_t total) {
      done_bytes_ = done;
      total_bytes_ = total;
      return absl::Now() >= due_ ? Send() : absl::OkStatus();
    };
  }

  absl::Status Finish() {
    done_bytes_ = total_bytes_;
    return Send();
  }

 private:
  absl::Status Send() {
    next_.set_done_bytes(done_bytes_);
    next_.set_total_bytes(total_bytes_);
    RETURN_IF_ERROR(call_.Write(next_));
    next_.Clear();
    pending_bytes_ = 0;
    due_ = absl::Now() + absl::Milliseconds(100);
    return absl::OkStatus();
  }

  Call& call_;
  Response next_;
  uint64_t pending_bytes_ = 0;
  uint64_t done_bytes_ = 0;
  uint64_t total_bytes_ = 0;
  absl::Time due_ = absl::InfinitePast();
};

}  // namespace

absl::Status GetStats(const Backend& backend,
                      const v1::GetStatsRequest& request, Call& call) {
  ASSIGN_OR_RETURN(const auto loaded,
                   backend.loader.LoadView(call.caller(), request.model(),
                                           request.view(), call.context()));
  MemoryCharge memory = call.scope().NewCharge();
  ReportStream<v1::GetStatsResponse> stream(call);
  stream.next().set_fingerprint(loaded.fingerprint);
  stream.next().set_resolved_model(loaded.resolved_model);
  RETURN_IF_ERROR(stream.AddWarnings(*loaded.value, ""));
  values::Scan scan(backend.bands, call.context(), stream.progress(),
                    GrowerOf(memory, call));
  RETURN_IF_ERROR(values::ComputeStats(*loaded.value, request.histogram_bins(),
                                       scan, [&](v1::TensorStats stats) {
                                         const uint64_t bytes =
                                             stats.ByteSizeLong();
                                         *stream.next().add_tensors() =
                                             std::move(stats);
                                         return stream.Added(bytes);
                                       }));
  RETURN_IF_ERROR(loaded.CheckUnchanged(call.context()));
  return stream.Finish();
}

absl::Status DiffModels(const Backend& backend,
                        const v1::DiffModelsRequest& request, Call& call) {
  call.scope().set_model(request.a().model());
  const auto load = [&](const v1::DiffModelsRequest::Side& side) {
    return backend.loader.LoadView(call.caller(), side.model(), side.view(),
                                   call.context());
  };
  const auto a = load(request.a());
  RETURN_IF_ERROR(Annotate(a.status(), "model A"));
  const auto b = load(request.b());
  RETURN_IF_ERROR(Annotate(b.status(), "model B"));

  MemoryCharge memory = call.scope().NewCharge();
  ReportStream<v1::DiffModelsResponse> stream(call);
  RETURN_IF_ERROR(stream.AddWarnings(*a->value, "model A: "));
  RETURN_IF_ERROR(stream.AddWarnings(*b->value, "model B: "));
  values::Scan scan(backend.bands, call.context(), stream.progress(),
                    GrowerOf(memory, call));
  ASSIGN_OR_RETURN(const values::ModelDiff diff,
                   values::DiffViews(*a->value, *b->value, request, scan));
  RETURN_IF_ERROR(a->CheckUnchanged(call.context()));
  RETURN_IF_ERROR(b->CheckUnchanged(call.context()));

  for (const v1::TensorDiff& tensor : diff.tensors) {
    *stream.next().add_tensors() = tensor;
    RETURN_IF_ERROR(stream.Added(tensor.ByteSizeLong()));
  }
  for (const v1::Step& step : diff.steps) {
    *stream.next().add_steps() = step;
    RETURN_IF_ERROR(stream.Added(step.ByteSizeLong()));
  }
  stream.next().set_agree(diff.agree);
  stream.next().set_equal_count(diff.equal_count);
  stream.next().set_unexplained_count(diff.unexplained_count);
  return stream.Finish();
}

}  // namespace loadstone::handlers
