#include "server/app/serve.h"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <thread>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/sources/cached_models.h"
#include "core/tensor/low_rank_sum.h"
#include "core/tensor/sequential_filler.h"
#include "server/app/listener.h"
#include "server/app/periodic_task.h"
#include "server/app/process_memory.h"
#include "server/grpc/service.h"
#include "server/http/http_server.h"
#include "server/http/metrics_port.h"
#include "server/share/share_socket.h"

namespace loadstone {
namespace {

// Until then a cached model keeps its files, deleted or not, on the disk.
constexpr absl::Duration kIdleLifetime = absl::Minutes(10);

// How long a result that is larger than the cache waits for its next page.
constexpr absl::Duration kOversizeLifetime = absl::Seconds(10);
// What the program and its libraries take with no call under way.
constexpr uint64_t kProgramBytes = 32 * kMiB;

// Takes all the descriptors that the system allows, and returns their count.
uint64_t RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

void AddSampledMetrics(const Backend& backend, const MemoryBudget& memory,
                       Metrics& metrics) {
  metrics.AddGauge("loadstone_memory_budget_bytes", "The limit memory-bytes.",
                   [&] { return memory.limit_bytes(); });
  metrics.AddGauge("loadstone_memory_charged_bytes",
                   "What calls and the cache hold of it.",
                   [&] { return memory.charged_bytes(); });
  ResultCache& cache = backend.loader.cache();
  metrics.AddCounter("loadstone_cache_hits_total",
                     "Parsed models and views found in the cache.",
                     [&] { return cache.stats().hits; });
  metrics.AddCounter("loadstone_cache_misses_total",
                     "Those that had to be made.",
                     [&] { return cache.stats().misses; });
  metrics.AddGauge("loadstone_cache_bytes", "Estimated memory of the cache.",
                   [&] { return cache.stats().size.bytes; });
  metrics.AddGauge("loadstone_cache_files",
                   "Files that the cache keeps open, at most.",
                   [&] { return cache.stats().size.files; });
  metrics.AddGauge("loadstone_buffer_bytes", "Stream buffers, in use or idle.",
                   [&] {
                     return backend.buffers.held_bytes() +
                            backend.bands.buffers().held_bytes();
                   });
  metrics.AddGauge("loadstone_store_bytes", "Uploads, finished or not.",
                   [&] { return backend.sources.store().size_bytes(); });
  const CachedModels* const cached = backend.sources.cached_models();
  metrics.AddGauge(
      "loadstone_disk_cache_bytes", "Remote bytes on the disk.",
      [cached] { return cached == nullptr ? 0 : cached->disk()->size(); });
  metrics.AddGauge("loadstone_disk_cache_pinned_bytes",
                   "The room that pinned models take there.", [cached] {
                     return cached == nullptr ? 0
                                              : cached->disk()->pinned_bytes();
                   });
  metrics.AddCounter("loadstone_fetched_bytes_total",
                     "Bytes fetched from hubs and buckets.",
                     [&] { return backend.sources.fetched_bytes(); });
  metrics.AddGauge("loadstone_shared_memory_bytes",
                   "Shared memory, filled or being filled.", [&] {
                     return backend.share_socket == nullptr
                                ? 0
                                : backend.share_socket->files().size_bytes();
                   });
}

// `backend`, `gate` and `resident` must outlive every charge's growth.
MemoryBudget::Hooks MemoryHooks(const Backend& backend, RequestGate& gate,
                                const ResidentMemory& resident) {
  SharedFiles* const shared = backend.share_socket == nullptr
                                  ? nullptr
                                  : &backend.share_socket->files();
  return {.resident_bytes =
              [&resident, shared] {
                return resident.bytes() +
                       (shared == nullptr ? 0 : shared->size_bytes());
              },
          .trim =
              [backend] {
                backend.buffers.Trim();
                malloc_trim(0);
              },
          .free_idle =
              [backend, shared](uint64_t bytes) {
                return (shared != nullptr && shared->EvictIdle(bytes)) ||
                       backend.loader.cache().EvictIdle(bytes);
              },
          .evict =
              [&gate](const std::string& name, bool only_if_stalled) {
                return gate.EvictForMemory(name, only_if_stalled);
              }};
}

absl::Status ReleaseIdleMemory(const Backend& backend) {
  const absl::Time cutoff = absl::Now() - kIdleLifetime;
  backend.loader.cache().EvictUnusedSince(cutoff);
  backend.loader.cache().EvictOversizeUnusedSince(absl::Now() -
                                                  kOversizeLifetime);
  if (backend.share_socket != nullptr)
    backend.share_socket->files().EvictUnusedSince(cutoff);
  backend.buffers.Trim();
  backend.bands.buffers().Trim();
  malloc_trim(0);
  return absl::OkStatus();
}

absl::Status ListenAndDrain(const Options& options, const TlsKeys* tls,
                            Service& service, http::Server* http_port,
                            Ports& ports, Metrics& metrics,
                            const Listener::Resources& resources,
                            const std::function<void()>& wait_for_stop) {
  ASSIGN_OR_RETURN(const auto calls,
                   Listener::ForCalls(options, tls, service, resources));
  ports.grpc = PortOf(calls->address());
  std::unique_ptr<Listener> probes;
  if (!options.health_listen.empty()) {
    ASSIGN_OR_RETURN(probes,
                     Listener::ForProbes(options.health_listen, resources));
  }
  std::optional<http::MetricsPort> metrics_port;
  if (const std::string& address = options.metrics_listen; !address.empty()) {
    ASSIGN_OR_RETURN(
        ListeningSockets listening,
        ListenOn(
            absl::StrContains(address, ':') ? address : "0.0.0.0:" + address,
            "--metrics-listen"));
    metrics_port.emplace(std::move(listening), metrics,
                         resources.free_descriptors);
  }
  const auto set_health = [&](bool serving) {
    calls->SetServing(serving);
    if (probes != nullptr) probes->SetServing(serving);
    return absl::OkStatus();
  };
  std::ignore = set_health(true);
  // Both ports tell whether the one for calls lets callers in.
  std::optional<PeriodicTask> health(
      std::in_place, "health_failed", absl::Milliseconds(250),
      [&](const Context&) { return set_health(calls->accepting()); });
  LogLine(LogLevel::kInfo, "serving")
      .Add("version", LOADSTONE_VERSION)
      .Add("address", calls->address())
      .Add("http_address", http_port == nullptr ? "" : http_port->address())
      .Add("health_address", probes == nullptr ? "" : probes->address())
      .Add("metrics_address", metrics_port ? metrics_port->address() : "")
      .Add("memory_bytes", resources.memory.limit_bytes());

  wait_for_stop();
  health.reset();
  std::ignore = set_health(false);
  LogLine(LogLevel::kInfo, "draining")
      .Add("drain_seconds", options.drain_seconds);
  absl::SleepFor(absl::Seconds(options.drain_delay_seconds));
  const absl::Time deadline =
      absl::Now() + absl::Seconds(options.drain_seconds);
  if (http_port != nullptr) http_port->BeginDrain(deadline);
  calls->Shutdown(deadline);
  if (http_port != nullptr) http_port->AwaitDrained();

  return absl::OkStatus();
}

}  // namespace

absl::Status Serve(const Options& options,
                   const std::function<void()>& wait_for_stop) {
  const uint64_t descriptors = RaiseDescriptorLimit();
  std::unique_ptr<Tokens> tokens;
  std::optional<PeriodicTask> token_reload;
  if (!options.tokens_file.empty()) {
    tokens = std::make_unique<Tokens>(options.tokens_file);
    RETURN_IF_ERROR(tokens->Reload());
    token_reload.emplace("tokens_not_reloaded", absl::Seconds(1),
                         [&](const Context&) { return tokens->Reload(); });
  }
  std::unique_ptr<TlsKeys> tls;
  std::optional<PeriodicTask> tls_reload;
  if (!options.tls.certificate.empty()) {
    tls = std::make_unique<TlsKeys>(options.tls);
    RETURN_IF_ERROR(tls->Reload());
    tls_reload.emplace("tls_not_reloaded", absl::Seconds(1),
                       [&](const Context&) { return tls->Reload(); });
  }

  const uint64_t memory_bytes =
      options.memory_bytes > 0
          ? options.memory_bytes
          : std::max(AvailableMemoryBytes() / 8 * 7, kLeastMemoryBytes);
  const uint64_t buffer_bytes =
      std::min(options.buffer_bytes, memory_bytes / 8);
  const uint64_t factor_bytes = std::min(kFactorCacheBytes, memory_bytes / 64);
  LimitFactorCache(factor_bytes);
  MemoryBudget memory(
      {.limit_bytes = memory_bytes,
       .fixed_bytes = kProgramBytes + buffer_bytes + factor_bytes});
  const ResidentMemory resident;

  Metrics metrics;
  SourceOptions source_options = options.sources;
  source_options.memory = &memory;
  source_options.warn = [](absl::string_view event, absl::string_view message) {
    LogLine(LogLevel::kWarning, event).Add("message", message);
  };
  ASSIGN_OR_RETURN(const std::unique_ptr<Sources> sources,
                   Sources::Create(source_options));
  ModelLoader loader(
      *sources, memory,
      {.cache_capacity = {options.cache_bytes,
                          std::min(options.cache_files, descriptors / 2)},
       .max_parses = static_cast<int>(options.max_parses),
       .spill_area = std::make_shared<SpillArea>(sources->cache_dir(),
                                                 options.max_spill_bytes),
       .folders = options.folders,
       .on_parsed = [&](const std::string& format, absl::Duration time) {
         metrics.RecordParse(format, time);
       }});
  const auto buffers = std::make_shared<BufferPool>(buffer_bytes);
  BandPool bands(buffer_bytes, std::thread::hardware_concurrency(),
                 2 * SequentialFiller::kPatience);
  std::unique_ptr<ShareSocket> share_socket;
  if (!options.share_socket.empty()) {
    ASSIGN_OR_RETURN(share_socket, ShareSocket::Listen(options.share_socket,
                                                       options.share_bytes,
                                                       memory, options.limits));
  }

  Ports ports;
  ReadTrends trends;
  const Backend backend = {*sources,           loader, *buffers, bands,
                           share_socket.get(), ports,  trends};
  AddSampledMetrics(backend, memory, metrics);
  RequestGate gate({options.limits, options.max_streams, options.max_calls,
                    absl::Seconds(options.stall_seconds), options.read_only},
                   tokens.get(), memory, metrics);
  memory.set_hooks(MemoryHooks(backend, gate, resident));
  MessageParser parser(memory, options.max_request_bytes);
  Service service(gate, parser, backend);
  Store& store = sources->store();
  const PeriodicTask sweep(
      "sweep_failed", store.sweep_interval(),
      [&](const Context& context) { return store.Sweep(context); });
  const PeriodicTask release(
      "release_failed", absl::Seconds(30),
      [&](const Context&) { return ReleaseIdleMemory(backend); });
  std::unique_ptr<http::Server> http_port;
  if (!options.http_listen.empty()) {
    RETURN_IF_ERROR(CheckExposure(options, options.http_listen));
    // Callers without a token can open connections, so leave most descriptors
    // to the rest of the server.
    ASSIGN_OR_RETURN(
        http_port, http::Server::Listen(
                       {options.http_listen,
                        std::min(options.max_http_connections, descriptors / 8),
                        tls.get()},
                       gate, backend));
    ports.http = PortOf(http_port->address());
  }
  return ListenAndDrain(
      options, tls.get(), service, http_port.get(), ports, metrics,
      {memory, [&] { loader.cache().EvictIdle(UINT64_MAX); }}, wait_for_stop);
}

}  // namespace loadstone
