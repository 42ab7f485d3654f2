#include "server/http/metrics_port.h"

#include <atomic>
#include <exception>
#include <optional>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/io/socket_stream.h"
#include "server/http/wire.h"
#include "server/telemetry/log.h"

namespace loadstone::http {

class MetricsPort::Scrape {
 public:
  Scrape(Descriptor connection, Metrics& metrics)
      : stream_(std::move(connection), nullptr), thread_([this, &metrics] {
          std::ignore = Serve(metrics);
          stream_.Shutdown();
          finished_ = true;
        }) {}
  ~Scrape() {
    stream_.Shutdown();
    thread_.join();
  }

  bool finished() const { return finished_; }

 private:
  absl::Status Serve(Metrics& metrics) {
    const auto in_time = [deadline = absl::Now() + absl::Seconds(10)] {
      return absl::Now() < deadline
                 ? absl::OkStatus()
                 : Error(reason::kClientStalled, "the scrape took too long");
    };
    RequestParser parser;
    std::optional<Request> request;
    while (!request.has_value()) {
      char buffer[1024];
      ASSIGN_OR_RETURN(const size_t count, stream_.ReadSome(buffer, in_time));
      parser.Append({buffer, count});
      ASSIGN_OR_RETURN(request, parser.Next());
    }
    Response response = {
        .headers = {{"Content-Type", "text/plain; charset=utf-8"}}};
    const std::string path =
        request->target.substr(0, request->target.find('?'));
    if (path == "/metrics" || path == "/metrics/") {
      response.text = metrics.Scrape();
    } else {
      response.status = 404;
      response.text = "this port serves /metrics\n";
    }
    const std::string bytes = SerializeHead(response, /*keep_alive=*/false) +
                              (request->method == "HEAD" ? "" : response.text);
    return stream_.WriteAll(bytes, in_time);
  }

  SocketStream stream_;
  std::atomic<bool> finished_ = false;
  std::thread thread_;
};

MetricsPort::MetricsPort(ListeningSockets listening, Metrics& metrics,
                         std::function<void()> free_descriptors)
    : metrics_(metrics),
      acceptor_(
          std::move(listening),
          [this](int, int connection) { Begin(Descriptor(connection)); },
          std::move(free_descriptors)) {}

MetricsPort::~MetricsPort() = default;

void MetricsPort::Begin(Descriptor connection) {
  constexpr size_t kMaxScrapes = 16;
  scrapes_.remove_if([](const auto& scrape) { return scrape->finished(); });
  if (scrapes_.size() == kMaxScrapes) scrapes_.pop_front();
  try {
    scrapes_.push_back(
        std::make_unique<Scrape>(std::move(connection), metrics_));
  } catch (const std::exception& error) {
    LogLine(LogLevel::kWarning, "connection_failed").Add("error", error.what());
  }
}

}  // namespace loadstone::http
