#ifndef LOADSTONE_TESTS_STORE_HOOKED_BACKEND_H_
#define LOADSTONE_TESTS_STORE_HOOKED_BACKEND_H_

#include <functional>
#include <optional>
#include <string>

#include "core/base/status.h"
#include "core/store/backend.h"

namespace loadstone {

// Is told each request's key beforehand, and may fail the request.
using Hook = std::function<absl::Status(const std::string&)>;

class HookedBackend final : public StoreBackend {
 public:
  HookedBackend(StoreBackend& real, const Hook& hook, bool shared = true)
      : real_(real), hook_(hook), shared_(shared) {}

  bool shared() const override { return shared_; }
  const std::string& staging_folder() const override {
    return real_.staging_folder();
  }
  absl::Status Put(const std::string& key, absl::string_view bytes,
                   const Context& context) override {
    RETURN_IF_ERROR(Before(key));
    return real_.Put(key, bytes, context);
  }
  absl::Status PutFile(const std::string& key, const StagedFile& file,
                       const Context& context) override {
    RETURN_IF_ERROR(Before(key));
    return real_.PutFile(key, file, context);
  }
  absl::Status Touch(const std::string& key, const Context& context) override {
    RETURN_IF_ERROR(Before(key));
    return real_.Touch(key, context);
  }
  absl::Status Delete(const std::string& key, const Context& context) override {
    RETURN_IF_ERROR(Before(key));
    return real_.Delete(key, context);
  }
  absl::StatusOr<std::optional<std::string>> Get(
      const std::string& key, const Context& context) override {
    RETURN_IF_ERROR(Before(key));
    return real_.Get(key, context);
  }
  absl::StatusOr<std::optional<StoredObject>> Stat(
      const std::string& key, const Context& context) override {
    RETURN_IF_ERROR(Before(key));
    return real_.Stat(key, context);
  }
  absl::Status List(const std::string& folder, const std::string& after,
                    const Visitor& visit, const Context& context) override {
    RETURN_IF_ERROR(Before(folder));
    return real_.List(folder, after, visit, context);
  }
  absl::StatusOr<FilePtr> Open(const std::string& key, uint64_t size) override {
    return real_.Open(key, size);
  }

 private:
  absl::Status Before(const std::string& key) {
    return hook_ ? hook_(key) : absl::OkStatus();
  }

  StoreBackend& real_;
  const Hook& hook_;
  const bool shared_;
};

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_STORE_HOOKED_BACKEND_H_
