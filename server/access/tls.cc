#include "server/access/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <fstream>
#include <sstream>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone {
namespace {

using Bio = std::unique_ptr<BIO, int (*)(BIO*)>;
using Certificate = std::unique_ptr<X509, void (*)(X509*)>;

// Empty if the file cannot be read.
std::string ReadPemFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::move(text).str();
}

Bio ReaderOf(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

// Without it, OpenSSL would ask the terminal.
int NoPassword(char*, int, int, void*) { return 0; }

// Empty unless every certificate in `pem` is whole.
std::vector<Certificate> ParseCertificates(const std::string& pem) {
  const Bio reader = ReaderOf(pem);
  std::vector<Certificate> certificates;
  while (X509* next =
             PEM_read_bio_X509_AUX(reader.get(), nullptr, NoPassword, nullptr))
    certificates.emplace_back(next, X509_free);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    certificates.clear();
  return certificates;
}

bool UseCertificateChain(SSL_CTX* tls, const std::string& pem) {
  const std::vector<Certificate> chain = ParseCertificates(pem);
  if (chain.empty() || SSL_CTX_use_certificate(tls, chain[0].get()) != 1)
    return false;
  for (size_t i = 1; i < chain.size(); ++i) {
    if (SSL_CTX_add1_chain_cert(tls, chain[i].get()) != 1) return false;
  }
  return true;
}

bool UsePrivateKey(SSL_CTX* tls, const std::string& pem) {
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      PEM_read_bio_PrivateKey(ReaderOf(pem).get(), nullptr, NoPassword,
                              nullptr),
      EVP_PKEY_free);
  return key != nullptr && SSL_CTX_use_PrivateKey(tls, key.get()) == 1 &&
         SSL_CTX_check_private_key(tls) == 1;
}

bool RequireClientCertificates(SSL_CTX* tls, const std::string& pem) {
  const std::vector<Certificate> authorities = ParseCertificates(pem);
  X509_STORE* const store = SSL_CTX_get_cert_store(tls);
  for (const Certificate& authority : authorities) {
    if (X509_STORE_add_cert(store, authority.get()) != 1 ||
        SSL_CTX_add_client_CA(tls, authority.get()) != 1) {
      return false;
    }
  }
  SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                     nullptr);
  // Without one, a verified client that resumes its session is refused.
  constexpr unsigned char kSessionContext[] = "loadstone";
  SSL_CTX_set_session_id_context(tls, kSessionContext, sizeof kSessionContext);
  return !authorities.empty();
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> MakeTlsContext(
    const TlsFiles& files, const TlsKeys::Pem& pem) {
  // An error left in the thread's queue would be taken for a later call's.
  const absl::Cleanup forget_errors = ERR_clear_error;
  std::shared_ptr<SSL_CTX> tls(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (tls == nullptr) return SystemError(ENOMEM, "set up TLS");
  SSL_CTX_set_min_proto_version(tls.get(), TLS1_2_VERSION);
  if (!UseCertificateChain(tls.get(), pem.certificate)) {
    return Error(reason::kInvalidConfiguration, "--tls-cert ",
                 Quote(files.certificate),
                 " is not a readable PEM certificate chain");
  }
  if (!UsePrivateKey(tls.get(), pem.key)) {
    return Error(reason::kInvalidConfiguration, "--tls-key ", Quote(files.key),
                 " is not the readable, unencrypted PEM key of --tls-cert");
  }
  if (!files.client_authorities.empty() &&
      !RequireClientCertificates(tls.get(), pem.client_authorities)) {
    return Error(reason::kInvalidConfiguration, "--tls-client-ca ",
                 Quote(files.client_authorities),
                 " is not a readable PEM certificate");
  }
  return tls;
}

}  // namespace

absl::Status TlsKeys::Reload() {
  // Each file is read once, so the bytes that are checked are those served.
  Pem read = {ReadPemFile(files_.certificate), ReadPemFile(files_.key),
              ReadPemFile(files_.client_authorities)};
  const std::shared_ptr<const Pem> last = pem();
  if (last != nullptr && *last == read) return absl::OkStatus();
  absl::StatusOr<std::shared_ptr<SSL_CTX>> tls = MakeTlsContext(files_, read);
  if (!tls.ok()) {
    return last == nullptr
               ? tls.status()
               : Annotate(tls.status(), "keeping the last good TLS files");
  }
  const absl::MutexLock lock(&mutex_);
  context_ = *std::move(tls);
  pem_ = std::make_shared<const Pem>(std::move(read));
  return absl::OkStatus();
}

std::shared_ptr<SSL_CTX> TlsKeys::context() const {
  const absl::MutexLock lock(&mutex_);
  return context_;
}

std::shared_ptr<const TlsKeys::Pem> TlsKeys::pem() const {
  const absl::MutexLock lock(&mutex_);
  return pem_;
}

}  // namespace loadstone
