#include "server/app/options.h"

#include <climits>
#include <cstdlib>
#include <map>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace loadstone {
namespace {

// CLI11 would read -1 as the largest size.
std::string RefuseNegative(const std::string& text) {
  return text.find('-') == std::string::npos ? "" : "a size cannot be negative";
}

// Adds flags, each with its LOADSTONE_* variable, under headings.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  void Heading(const std::string& heading) {
    app_.option_defaults()->group(heading);
  }

  template <typename T>
  CLI::Option* Add(const std::string& name, T& value, const std::string& help) {
    return WithVariable(
        app_.add_option("--" + name, value, help)->capture_default_str());
  }
  void Switch(const std::string& name, bool& value, const std::string& help) {
    WithVariable(app_.add_flag("--" + name, value, help));
  }
  CLI::Option* Count(const std::string& name, uint64_t& value,
                     const std::string& help, int least = 1) {
    return Add(name, value, help)
        ->check(CLI::Range(least, INT_MAX).description(""))
        ->type_name("N");
  }
  CLI::Option* Bytes(const std::string& name, uint64_t& value,
                     const std::string& help) {
    return Add(name, value, help)
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
        ->transform(CLI::Validator(RefuseNegative, ""))
        ->type_name("SIZE");
  }
  void Count(Limit& limit, const std::string& help) {
    Count(limit.name, limit.value, help);
  }
  void Bytes(Limit& limit, const std::string& help) {
    Bytes(limit.name, limit.value, help);
  }
  void Seconds(const std::string& name, absl::Duration& value,
               const std::string& help) {
    WithVariable(
        app_.add_option_function<uint32_t>(
            "--" + name,
            [&value](uint32_t seconds) { value = absl::Seconds(seconds); },
            help))
        ->type_name("N")
        ->default_str(std::to_string(absl::ToInt64Seconds(value)));
  }

 private:
  static CLI::Option* WithVariable(CLI::Option* option) {
    return option->envname("LOADSTONE_" +
                           absl::AsciiStrToUpper(absl::StrReplaceAll(
                               option->get_lnames()[0], {{"-", "_"}})));
  }

  CLI::App& app_;
};

void AddPlaces(Flags& flags, Options& options) {
  flags.Heading("Addresses");
  flags.Add("listen", options.listen, "Serve gRPC on HOST:PORT or unix:PATH");
  flags.Add("http-listen", options.http_listen,
            "Serve model folders to the hub's clients and S3's on HOST:PORT");
  flags.Add("health-listen", options.health_listen,
            "Serve health alone, in plaintext, on HOST:PORT");
  flags.Add("metrics-listen", options.metrics_listen,
            "Serve Prometheus metrics on IP:PORT");
  flags.Add(
      "share-socket", options.share_socket,
      "Hand shared memory to callers on this host through this Unix socket");

  SourceOptions& sources = options.sources;
  flags.Heading("Models");
  flags
      .Add("root", sources.roots,
           "A folder to serve; repeatable, or joined with ':' in the variable")
      ->default_str("");
  flags.Switch("immutable-roots", sources.immutable_roots,
               "Promise that no file under a root is ever written to in place, "
               "so that its bytes can be sent without a copy");
  flags
      .Add("allow", sources.allow,
           "An hf:// or s3:// prefix that callers may name; repeatable, or "
           "joined with ','")
      ->delimiter(',')
      ->default_str("");
  flags
      .Add("side-file", options.folders.side_files.patterns,
           "A pattern such as '*.py' for more files to serve beside a model's "
           "weights; repeatable, or joined with ','")
      ->delimiter(',')
      ->default_str("");
  flags
      .Bytes("shard-bytes", options.folders.max_shard_bytes,
             "Of the tensors in one shard of a model folder")
      ->check(CLI::PositiveNumber.description(""));
  flags.Add("store", sources.store,
            "Where uploads live: a folder or s3://BUCKET[/PREFIX]");
  flags.Switch("store-upgrade", sources.store_options.upgrade_shared,
               "Let a bucket become store format 2, for published names and "
               "limited tokens' uploads; older servers cannot start on it");
  flags.Add("cache-dir", sources.cache_dir,
            "Holds remote and inflated bytes; by default within the store, or "
            "a temporary folder");
  flags.Switch("s3-virtual-hosts", sources.s3.virtual_hosts,
               "Put a bucket's name in the host, as in BUCKET.ENDPOINT, not in "
               "the path");
  flags.Switch("aws-node-role", sources.s3.node_role,
               "With no other AWS credentials, use the node's role from the "
               "instance metadata service");
  flags.Seconds("upload-expiry-seconds", sources.store_options.upload_expiry,
                "How long an interrupted upload can be resumed");
  flags.Seconds("store-lifetime-seconds", sources.store_options.lifetime,
                "Delete uploads after this long; 0 is never");
  flags.Seconds("sweep-grace-seconds", sources.store_options.sweep_grace,
                "How long bytes stay once nothing names them");
}

void AddAccess(Flags& flags, Options& options) {
  flags.Heading("Access");
  CLI::Option* const certificate =
      flags.Add("tls-cert", options.tls.certificate,
                "PEM certificate chain; reloaded when it changes");
  certificate->needs(flags.Add("tls-key", options.tls.key, "PEM private key")
                         ->needs(certificate));
  flags
      .Add("tls-client-ca", options.tls.client_authorities,
           "Require client certificates that these PEM authorities signed")
      ->needs(certificate);
  flags.Add("tokens-file", options.tokens_file,
            "Require bearer tokens: lines of 'read-only|read-write TOKEN "
            "[name=NAME] [models=PREFIX,...] [quota=SIZE]'");
  flags.Switch(
      "allow-unauthenticated", options.allow_unauthenticated,
      "Listen beyond loopback with neither tokens nor client certificates");
}

void AddLimits(Flags& flags, Options& options) {
  Limits& limits = options.limits;
  flags.Heading("Limits (a SIZE may have a unit, such as 512MiB)");
  flags.Bytes(limits.upload_bytes, "Of one uploaded file");
  flags.Bytes("store-quota-bytes", options.sources.store_options.quota_bytes,
              "Of all uploads; 0 is no limit");
  flags.Bytes(limits.header_bytes, "Of a header, pickle, index or graph");
  flags.Count(limits.pickle_work, "Opcodes and objects of a pickle");
  flags.Bytes(limits.inflated_bytes, "Of one file's compressed entries");
  flags.Bytes("max-spill-bytes", options.max_spill_bytes,
              "Of disk for all inflated entries");
  flags.Bytes(limits.broadcast_bytes, "Of a tensor larger than its storage");
  flags.Count(limits.tensors, "In a model or view");
  flags.Count(limits.files, "Of one model");
  flags.Count(limits.graph_nodes, "After functions are inlined");
  flags.Count(limits.steps, "In a view");
  flags.Count(limits.view_work, "Tensor operations of all a view's steps");
  flags
      .Bytes(limits.name_bytes.name, limits.name_bytes.value,
             "Of a tensor's name")
      ->check(CLI::Range(1, 1 << 16).description(""));
  flags
      .Bytes("max-request-bytes", options.max_request_bytes,
             "Of one request message")
      ->check(CLI::Range(1, INT_MAX).description(""));
  flags
      .Bytes("memory-bytes", options.memory_bytes,
             "Of the whole process; 0 is 7/8 of the cgroup's limit or the "
             "machine's memory")
      ->check((CLI::Range(0, 0) | CLI::Range(kLeastMemoryBytes, kTiB * 1024))
                  .description(""));
  flags.Count(options.max_streams, "Streaming calls at once");
  flags.Count(options.max_calls, "Other calls at once");
  flags.Count("max-http-connections", options.max_http_connections,
              "Past this many, the one idle for longest is closed");
  flags.Count("max-parses", options.max_parses,
              "Costly models and views being worked out at once; others wait");
  flags.Count("stall-seconds", options.stall_seconds,
              "End a call whose client neither reads nor sends for this long");
  flags.Bytes("cache-bytes", options.cache_bytes,
              "Of memory for parsed models and views");
  flags.Count("cache-files", options.cache_files,
              "Files that the cache keeps open", 0);
  flags.Bytes("disk-cache-bytes", options.sources.disk_cache_bytes,
              "Of disk for remote models");
  flags.Bytes("buffer-bytes", options.buffer_bytes,
              "Of memory for filling streams ahead");
  flags.Bytes("share-bytes", options.share_bytes, "Of shared memory");
}

void AddProcess(Flags& flags, Options& options) {
  flags.Heading("Process");
  flags.Count("drain-delay-seconds", options.drain_delay_seconds,
              "After SIGTERM, take new calls for this long while NOT_SERVING",
              0);
  flags.Count("drain-seconds", options.drain_seconds,
              "Then give running calls this long", 0);
  const std::map<std::string, LogLevel> levels = {
      {"info", LogLevel::kInfo},
      {"warning", LogLevel::kWarning},
      {"error", LogLevel::kError}};
  flags.Add("log-level", options.log_level, "info, warning or error")
      ->transform(CLI::CheckedTransformer(levels).description(""))
      ->type_name("LEVEL")
      ->default_str("info");
}

// Follows the XDG Base Directory Specification.
std::string DefaultStore() {
  if (const char* data = std::getenv("XDG_DATA_HOME");
      data != nullptr && *data != '\0') {
    return std::string(data) + "/loadstone";
  }
  const char* const home = std::getenv("HOME");
  return std::string(home == nullptr ? "." : home) + "/.local/share/loadstone";
}

}  // namespace

std::variant<Options, int> ParseOptions(int argc, const char* const* argv) {
  Options options;
  options.sources.store = DefaultStore();
  CLI::App app("Serves model files as tensors, graphs and code over gRPC.",
               "loadstone-server");
  app.set_version_flag("--version", LOADSTONE_VERSION);
  app.footer("Clients run 'loadstone-server --private' for local use.");
  Flags flags(app);
  AddPlaces(flags, options);
  AddAccess(flags, options);
  AddLimits(flags, options);
  AddProcess(flags, options);
  CLI11_PARSE(app, argc, argv);
  if (const char* roots = std::getenv("LOADSTONE_ROOT");
      roots != nullptr &&
      options.sources.roots == std::vector<std::string>{roots}) {
    options.sources.roots = absl::StrSplit(roots, ':', absl::SkipEmpty());
  }
  return options;
}

}  // namespace loadstone
