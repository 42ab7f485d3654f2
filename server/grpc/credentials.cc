#include "server/grpc/credentials.h"

#include <string>

#include "grpc/grpc.h"
#include "grpc/grpc_security.h"

namespace loadstone {
namespace {

// gRPC's C++ API can follow keys only by watching files, and aborts on an empty
// one. Its C API asks a callback before each handshake.
class ReloadingCredentials final : public grpc::ServerCredentials {
 public:
  explicit ReloadingCredentials(const TlsKeys& keys)
      : keys_(keys),
        credentials_(
            grpc_ssl_server_credentials_create_with_options(
                grpc_ssl_server_credentials_create_options_using_config_fetcher(
                    keys.pem()->client_authorities.empty()
                        ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                        : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY,
                    Fetch, this)),
            grpc_server_credentials_release) {}

  // Tokens are checked by the RequestGate, so nothing calls this.
  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  int AddPortToServer(const std::string& address,
                      grpc_server* server) override {
    return grpc_server_add_http2_port(server, address.c_str(),
                                      credentials_.get());
  }

  static grpc_ssl_certificate_config_reload_status Fetch(
      void* self, grpc_ssl_server_certificate_config** config) {
    auto& credentials = *static_cast<ReloadingCredentials*>(self);
    const absl::MutexLock lock(&credentials.mutex_);
    const std::shared_ptr<const TlsKeys::Pem> pem = credentials.keys_.pem();
    if (pem == credentials.served_)
      return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    credentials.served_ = pem;
    const grpc_ssl_pem_key_cert_pair pair = {pem->key.c_str(),
                                             pem->certificate.c_str()};
    // gRPC insists on authorities even where it asks for no client certificate.
    const std::string& authorities = pem->client_authorities.empty()
                                         ? pem->certificate
                                         : pem->client_authorities;
    *config = grpc_ssl_server_certificate_config_create(authorities.c_str(),
                                                        &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const TlsKeys& keys_;
  const std::unique_ptr<grpc_server_credentials,
                        void (*)(grpc_server_credentials*)>
      credentials_;
  absl::Mutex mutex_;
  std::shared_ptr<const TlsKeys::Pem> served_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> MakeServerCredentials(
    const TlsKeys* keys) {
  if (keys == nullptr) return grpc::InsecureServerCredentials();
  return std::make_shared<ReloadingCredentials>(*keys);
}

}  // namespace loadstone
