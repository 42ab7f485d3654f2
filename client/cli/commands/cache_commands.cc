// The commands that list, evict and pin what the disk cache holds.

#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "client/cli/output/progress_bar.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

void PrintCachedModels(
    const google::protobuf::RepeatedPtrField<v1::CachedModel>& models) {
  if (models.empty()) return;
  std::vector<std::vector<std::string>> rows = {
      {"MODEL", "VERSION", "HELD", "OF", "LAST USE (UTC)", "PINNED"}};
  for (const v1::CachedModel& model : models) {
    const absl::Time used =
        absl::FromUnixSeconds(model.last_use_time_unix_seconds());
    rows.push_back(
        {model.model(), model.version(), SizeText(model.cached_bytes()),
         SizeText(model.total_bytes()),
         absl::FormatTime("%Y-%m-%d %H:%M", used, absl::UTCTimeZone()),
         model.pinned() ? "yes" : "no"});
  }
  PrintTable("llrrll", std::move(rows));
}

class CacheCommand : public Command {
 public:
  Options DeclareOptions() override {
    return {Text("PREFIX", "", prefix_, "Only models whose names start so")};
  }

  bool NeedsLastingServer() const override { return true; }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(
        const std::vector<client::ReplicaCache> caches,
        invocation.client.ListCachedModels(prefix_, invocation.call));
    if (invocation.json) return PrintCachesJson(caches);
    for (const auto& [address, cache] : caches) {
      std::cout << Printable(address) << ": " << SizeText(cache.used_bytes())
                << " of " << SizeText(cache.capacity_bytes()) << " used, "
                << SizeText(cache.pinned_bytes()) << " pinned\n";
      PrintCachedModels(cache.models());
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status PrintCachesJson(
      const std::vector<client::ReplicaCache>& caches) {
    const char* separator = "[";
    for (const auto& [address, cache] : caches) {
      std::cout << std::exchange(separator, ", ") << R"({"address": )"
                << JsonString(address) << R"(, "cache": )";
      RETURN_IF_ERROR(PrintJson(cache));
      std::cout << '}';
    }
    std::cout << "]\n";
    return absl::OkStatus();
  }

  std::string prefix_;
};

// A command on one version, or all, of a cached model.
class CachedVersionCommand : public Command {
 public:
  Options DeclareOptions() override {
    return {Text("MODEL", "", model, "The model, as `cache` lists it",
                 Option::Count::kRequired),
            Text("VERSION", "", version, "Only this version of it")};
  }

  bool NeedsLastingServer() const override { return true; }

 protected:
  std::string model;
  std::string version;
};

class EvictCommand : public CachedVersionCommand {
 public:
  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(
        const uint64_t freed_bytes,
        invocation.client.EvictCachedModel(model, version, invocation.call));
    v1::EvictCachedModelResponse response;
    response.set_freed_bytes(freed_bytes);
    if (invocation.json) return PrintJson(response);
    std::cout << "Evicted " << Printable(model) << " (" << SizeText(freed_bytes)
              << ")\n";
    return absl::OkStatus();
  }
};

class UnpinCommand : public CachedVersionCommand {
 public:
  absl::Status Run(const Invocation& invocation) override {
    RETURN_IF_ERROR(
        invocation.client.UnpinModel(model, version, invocation.call));
    std::cout << (invocation.json ? R"({"unpinned": )" + JsonString(model) + "}"
                                  : "Unpinned " + Printable(model))
              << '\n';
    return absl::OkStatus();
  }
};

class PinCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions({ModelArgument(model_)}, view_);
  }

  bool NeedsLastingServer() const override { return true; }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(
        const v1::PinModelResponse report,
        invocation.client.PinModel(model_, view_,
                                   ProgressBar("Fetching", invocation).call()));
    if (invocation.json) return PrintJson(report);
    PrintCachedModels(report.models());
    return absl::OkStatus();
  }

 private:
  std::string model_;
  v1::View view_;
};

}  // namespace

std::unique_ptr<Command> MakeCacheCommand() {
  return std::make_unique<CacheCommand>();
}

std::unique_ptr<Command> MakeEvictCommand() {
  return std::make_unique<EvictCommand>();
}

std::unique_ptr<Command> MakePinCommand() {
  return std::make_unique<PinCommand>();
}

std::unique_ptr<Command> MakeUnpinCommand() {
  return std::make_unique<UnpinCommand>();
}

}  // namespace loadstone::cli
