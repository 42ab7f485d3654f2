#ifndef LOADSTONE_CORE_BASE_DIGEST_H_
#define LOADSTONE_CORE_BASE_DIGEST_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/strings/string_view.h"

struct evp_md_ctx_st;

namespace loadstone {

// An incremental SHA-256.
class Sha256 {
 public:
  Sha256();

  void Update(absl::string_view bytes);
  // Adds `field` after its length, so that no two sequences of fields collide.
  void UpdateField(absl::string_view field);
  // The digest so far, in lower-case hex. More bytes may follow.
  std::string Hex() const;

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> state_;
};

std::string Sha256Hex(absl::string_view bytes);

// The CRC-32C of `bytes`. To checksum data in pieces, pass the result for the
// earlier pieces as `previous`.
uint32_t Crc32c(absl::string_view bytes, uint32_t previous = 0);

// `count` bytes that cannot be guessed, in lower-case hex.
std::string RandomHex(int count);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_DIGEST_H_
