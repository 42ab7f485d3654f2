loadstone_library(base DEPS
  absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::status
  absl::statusor absl::str_format absl::strings absl::synchronization absl::time
  OpenSSL::Crypto PkgConfig::isal simdjson::simdjson Threads::Threads)
