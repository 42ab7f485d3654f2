#include "server/access/tls.h"

#include <openssl/ssl.h>

#include <memory>

#include "core/base/status.h"
#include "core/base/text.h"
#include "grpcpp/security/tls_certificate_provider.h"
#include "grpcpp/security/tls_credentials_options.h"

namespace loadstone {
namespace {

constexpr int kReloadSeconds = 1;

// gRPC would start with bad files and then fail every handshake.
absl::Status CheckFiles(const TlsFiles& files) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> tls(
      SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (SSL_CTX_use_certificate_chain_file(tls.get(),
                                         files.certificate.c_str()) != 1) {
    return Error(reason::kInvalidConfiguration, "--tls-cert ",
                 Quote(files.certificate),
                 " is not a readable PEM certificate chain");
  }
  SSL_CTX_set_default_passwd_cb(tls.get(),
                                [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_PrivateKey_file(tls.get(), files.key.c_str(),
                                  SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(tls.get()) != 1) {
    return Error(reason::kInvalidConfiguration, "--tls-key ", Quote(files.key),
                 " is not the readable, unencrypted PEM key of --tls-cert");
  }
  if (!files.client_authorities.empty() &&
      SSL_CTX_load_verify_locations(tls.get(), files.client_authorities.c_str(),
                                    nullptr) != 1) {
    return Error(reason::kInvalidConfiguration, "--tls-client-ca ",
                 Quote(files.client_authorities),
                 " is not a readable PEM certificate");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> MakeServerCredentials(
    const TlsFiles& files) {
  if (files.certificate.empty()) return grpc::InsecureServerCredentials();
  RETURN_IF_ERROR(CheckFiles(files));
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          files.key, files.certificate, files.client_authorities,
          kReloadSeconds));
  options.watch_identity_key_cert_pairs();
  if (!files.client_authorities.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace loadstone
