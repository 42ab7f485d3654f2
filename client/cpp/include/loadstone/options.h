#ifndef LOADSTONE_OPTIONS_H_
#define LOADSTONE_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "loadstone/v1/codegen.pb.h"

namespace loadstone::client {

struct ClientOptions {
  // Turns TLS on, trusting the system's authorities. Any of the four fields
  // after it turns TLS on too.
  bool tls = false;
  // PEM files: the authorities to trust instead, and for mutual TLS the
  // client's own certificate and key.
  std::string tls_ca_file;
  std::string tls_cert_file;
  std::string tls_key_file;
  // The name to expect in the server's certificate, if not the address's host.
  std::string tls_server_name;

  // A bearer token, or a file that holds one and is read for each call, so that
  // it may rotate.
  std::string token;
  std::string token_file;

  // Streams that one read runs at once, each on a connection of its own. Zero:
  // one for each core, from 4 to 8, and at least one for each address.
  int connections = 0;
  // The most that one streamed message holds. Zero: the server's choice.
  uint32_t max_message_bytes = 0;
  // Checks each streamed chunk against a CRC-32C.
  bool checksums = false;

  // How long a call keeps retrying while it makes no progress.
  absl::Duration retry_for = absl::Seconds(30);
  // Retries even before any server has answered this client. Without it a wrong
  // address fails at once.
  bool wait_for_server = false;
  // How often a host name is resolved again, to find replicas that were added.
  absl::Duration resolve_every = absl::Minutes(1);

  // The servers' HTTP port as this client reaches it, over which tensors come
  // faster. Unset: each server is asked for it. Zero keeps to gRPC.
  std::optional<int> http_port;
};

struct CallOptions {
  // For the whole call, with its retries.
  absl::Time deadline = absl::InfiniteFuture();
  // Ends the call with CANCELLED.
  std::stop_token stop;
  // Told of bytes moved, from any thread but never from two at once.
  std::function<void(uint64_t done_bytes, uint64_t total_bytes)> progress;
};

// How tensors reach the caller.
enum class Route { kStream, kSharedMemory };

struct LoadOptions {
  // Empty: every tensor of the view. A choice of tensors is always streamed; to
  // share one, make it with a Select step.
  std::vector<std::string> names;
  // Unset: shared memory where the server offers it, or else the stream.
  std::optional<Route> route;
};

struct UploadOptions {
  // For a folder, the file in it to open. Empty: the conventional one.
  std::string entry;
  // Hashes each file before sending it and not meanwhile. Slower for a new
  // file, but one that the server already has is not sent.
  bool hash_first = false;
};

struct CodegenOptions {
  v1::GraphOptions graph;
  v1::CodeTarget target = v1::CODE_TARGET_BURN_0_21;
  // Empty: "model".
  std::string crate_name;
  // How floating-point weights are stored. Unspecified keeps the type of each.
  v1::DataType precision = v1::DATA_TYPE_UNSPECIFIED;
  // Allows a folder that is not empty, and replaces files of the same names.
  bool overwrite = false;
  // If set, is given every node behind a failure with CODEGEN_UNSUPPORTED.
  std::vector<v1::GenerateCodeResponse::Refusal>* refusals = nullptr;
  // A node of an unknown operator calls a function for the user to write.
  bool custom_operators = false;
};

}  // namespace loadstone::client

#endif  // LOADSTONE_OPTIONS_H_
