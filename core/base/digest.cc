#include "core/base/digest.h"

#include <isa-l/crc.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <cstdlib>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "core/base/limits.h"

namespace loadstone {
namespace {

// OpenSSL fails in these calls only when it is broken, and a wrong digest or a
// guessable secret must never leave the process.
void Require(int result) {
  if (result != 1) std::abort();
}

uint8_t* Unsigned(const char* bytes) {
  return reinterpret_cast<uint8_t*>(const_cast<char*>(bytes));
}

}  // namespace

Sha256::Sha256() : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  Require(EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr));
}

void Sha256::Update(absl::string_view bytes) {
  Require(EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()));
}

void Sha256::UpdateField(absl::string_view field) {
  Update(absl::StrCat(field.size(), ":"));
  Update(field);
}

std::string Sha256::Hex() const {
  Sha256 copy;
  Require(EVP_MD_CTX_copy_ex(copy.state_.get(), state_.get()));
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  Require(
      EVP_DigestFinal_ex(copy.state_.get(), Unsigned(digest.data()), nullptr));
  return absl::BytesToHexString(digest);
}

std::string Sha256Hex(absl::string_view bytes) {
  Sha256 hash;
  hash.Update(bytes);
  return hash.Hex();
}

uint32_t Crc32c(absl::string_view bytes, uint32_t previous) {
  uint32_t state = ~previous;
  while (!bytes.empty()) {
    const absl::string_view part =
        bytes.substr(0, kGiB);  // ISA-L takes an int.
    state = crc32_iscsi(Unsigned(part.data()), static_cast<int>(part.size()),
                        state);
    bytes.remove_prefix(part.size());
  }
  return ~state;
}

std::string RandomHex(int count) {
  std::string bytes(count, '\0');
  Require(RAND_bytes(Unsigned(bytes.data()), count));
  return absl::BytesToHexString(bytes);
}

}  // namespace loadstone
