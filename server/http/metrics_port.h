#ifndef LOADSTONE_SERVER_HTTP_METRICS_PORT_H_
#define LOADSTONE_SERVER_HTTP_METRICS_PORT_H_

#include <functional>
#include <list>
#include <memory>

#include "server/net/acceptor.h"
#include "server/telemetry/metrics.h"

namespace loadstone::http {

// Serves /metrics, one request to a connection. It keeps few connections, and a
// new one takes the place of the oldest, so idle ones cannot block a scrape.
class MetricsPort {
 public:
  // `metrics` must outlive this.
  MetricsPort(ListeningSockets listening, Metrics& metrics,
              std::function<void()> free_descriptors);
  ~MetricsPort();

  const std::string& address() const { return acceptor_.address(); }

 private:
  class Scrape;

  void Begin(Descriptor connection);

  Metrics& metrics_;
  // Oldest first. Only the acceptor's thread uses it.
  std::list<std::unique_ptr<Scrape>> scrapes_;
  Acceptor acceptor_;
};

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_METRICS_PORT_H_
