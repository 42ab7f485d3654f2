#ifndef LOADSTONE_SERVER_TELEMETRY_METRICS_H_
#define LOADSTONE_SERVER_TELEMETRY_METRICS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace loadstone {

// The server's Prometheus metrics; docs/operations.md lists them. Labels never
// hold a caller's text. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  // `read` is called at each scrape, and must not block. Add all of these
  // before the first Scrape().
  void AddGauge(std::string name, std::string help,
                std::function<uint64_t()> read);
  void AddCounter(std::string name, std::string help,
                  std::function<uint64_t()> read);

  // All metrics in Prometheus's text format.
  std::string Scrape();

  void RecordCall(const std::string& method, absl::StatusCode code,
                  absl::Duration time, uint64_t bytes_received,
                  uint64_t bytes_sent);
  void RecordParse(const std::string& format, absl::Duration time);

 private:
  class Collector;
  std::shared_ptr<Collector> collector_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_TELEMETRY_METRICS_H_
