#include "server/telemetry/metrics.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "prometheus/counter.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"
#include "prometheus/summary.h"
#include "prometheus/text_serializer.h"

namespace loadstone {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Histogram;

void Observe(Family<Histogram>& family, const prometheus::Labels& labels,
             absl::Duration time) {
  const Histogram::BucketBoundaries seconds = {
      0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600};
  family.Add(labels, seconds).Observe(absl::ToDoubleSeconds(time));
}

}  // namespace

// What is recorded as it happens, and what is read from its owner at a scrape.
class Metrics::Collector : public prometheus::Collectable {
 public:
  struct Sampled {
    std::string name;
    std::string help;
    prometheus::MetricType type;
    std::function<uint64_t()> read;
  };

  std::vector<prometheus::MetricFamily> Collect() const override {
    std::vector<prometheus::MetricFamily> families = registry.Collect();
    for (const Sampled& source : sampled) {
      prometheus::ClientMetric metric;
      metric.gauge.value = metric.counter.value = source.read();
      families.push_back({source.name, source.help, source.type, {metric}});
    }
    return families;
  }

  std::vector<Sampled> sampled;
  prometheus::Registry registry;
  Family<Counter>& calls = prometheus::BuildCounter()
                               .Name("loadstone_calls_total")
                               .Help("Finished calls.")
                               .Register(registry);
  Family<Counter>& received = prometheus::BuildCounter()
                                  .Name("loadstone_received_bytes_total")
                                  .Help("Request bytes of finished calls.")
                                  .Register(registry);
  Family<Counter>& sent = prometheus::BuildCounter()
                              .Name("loadstone_sent_bytes_total")
                              .Help("Response bytes of finished calls.")
                              .Register(registry);
  Family<Histogram>& call_time =
      prometheus::BuildHistogram()
          .Name("loadstone_call_duration_seconds")
          .Help("Time from a call's start to its end.")
          .Register(registry);
  Family<Histogram>& parse_time = prometheus::BuildHistogram()
                                      .Name("loadstone_parse_duration_seconds")
                                      .Help("Time to parse a model.")
                                      .Register(registry);
  // These have the names that prometheus-cpp's own server gives them.
  Counter& scrapes = prometheus::BuildCounter()
                         .Name("exposer_scrapes_total")
                         .Help("Scrapes.")
                         .Register(registry)
                         .Add({});
  Counter& scraped_bytes = prometheus::BuildCounter()
                               .Name("exposer_transferred_bytes_total")
                               .Help("Bytes of scrapes.")
                               .Register(registry)
                               .Add({});
  prometheus::Summary& scrape_time =
      prometheus::BuildSummary()
          .Name("exposer_request_latencies")
          .Help("Microseconds that scrapes take.")
          .Register(registry)
          .Add({}, prometheus::Summary::Quantiles{
                       {0.5, 0.05}, {0.9, 0.01}, {0.99, 0.001}});
};

Metrics::Metrics() : collector_(std::make_shared<Collector>()) {}
Metrics::~Metrics() = default;

void Metrics::AddGauge(std::string name, std::string help,
                       std::function<uint64_t()> read) {
  collector_->sampled.push_back({std::move(name), std::move(help),
                                 prometheus::MetricType::Gauge,
                                 std::move(read)});
}

void Metrics::AddCounter(std::string name, std::string help,
                         std::function<uint64_t()> read) {
  collector_->sampled.push_back({std::move(name), std::move(help),
                                 prometheus::MetricType::Counter,
                                 std::move(read)});
}

std::string Metrics::Scrape() {
  const absl::Time start = absl::Now();
  std::string text =
      prometheus::TextSerializer().Serialize(collector_->Collect());
  collector_->scrapes.Increment();
  collector_->scraped_bytes.Increment(text.size());
  collector_->scrape_time.Observe(
      absl::ToDoubleMicroseconds(absl::Now() - start));
  return text;
}

void Metrics::RecordCall(const std::string& method, absl::StatusCode code,
                         absl::Duration time, uint64_t bytes_received,
                         uint64_t bytes_sent) {
  const prometheus::Labels labels = {{"method", method}};
  collector_->calls
      .Add({{"method", method}, {"code", absl::StatusCodeToString(code)}})
      .Increment();
  collector_->received.Add(labels).Increment(bytes_received);
  collector_->sent.Add(labels).Increment(bytes_sent);
  Observe(collector_->call_time, labels, time);
}

void Metrics::RecordParse(const std::string& format, absl::Duration time) {
  Observe(collector_->parse_time, {{"format", format}}, time);
}

}  // namespace loadstone
