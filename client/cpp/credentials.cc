#include "client/cpp/credentials.h"

#include <memory>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cpp/text_file.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::client {
namespace {

// Empty for an empty `path`.
absl::StatusOr<std::string> ReadPem(const std::string& path,
                                    absl::string_view label) {
  if (path.empty()) return "";
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(path));
  if (!absl::StrContains(text, absl::StrCat(label, "-----"))) {
    return Error(reason::kInvalidConfiguration, Quote(path), " holds no ",
                 absl::AsciiStrToLower(label), " in PEM form");
  }
  return text;
}

}  // namespace

bool UsesTls(const ClientOptions& options) {
  return options.tls || !options.tls_ca_file.empty() ||
         !options.tls_cert_file.empty() || !options.tls_key_file.empty() ||
         !options.tls_server_name.empty();
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> ChannelCredentials(
    const ClientOptions& options) {
  if (!UsesTls(options)) return grpc::InsecureChannelCredentials();
  if (options.tls_cert_file.empty() != options.tls_key_file.empty()) {
    return Error(reason::kInvalidConfiguration,
                 "mutual TLS needs both a certificate and its key");
  }
  grpc::SslCredentialsOptions pem;
  ASSIGN_OR_RETURN(pem.pem_root_certs,
                   ReadPem(options.tls_ca_file, "CERTIFICATE"));
  ASSIGN_OR_RETURN(pem.pem_cert_chain,
                   ReadPem(options.tls_cert_file, "CERTIFICATE"));
  ASSIGN_OR_RETURN(pem.pem_private_key,
                   ReadPem(options.tls_key_file, "PRIVATE KEY"));
  return grpc::SslCredentials(pem);
}

absl::StatusOr<std::string> CurrentToken(const ClientOptions& options) {
  std::string token = options.token;
  if (!options.token_file.empty()) {
    if (!token.empty()) {
      return Error(reason::kInvalidConfiguration,
                   "give a token or a token file, not both");
    }
    ASSIGN_OR_RETURN(token, ReadTextFile(options.token_file));
  } else if (token.empty()) {
    return token;
  }
  absl::StripAsciiWhitespace(&token);
  if (token.empty() || !absl::c_all_of(token, absl::ascii_isgraph)) {
    return Error(reason::kInvalidConfiguration,
                 "a token must be one word of printable ASCII; give the token "
                 "alone, without its role or 'Bearer'");
  }
  return token;
}

}  // namespace loadstone::client
