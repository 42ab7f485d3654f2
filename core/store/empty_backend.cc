#include "core/store/empty_backend.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/base/status.h"

namespace loadstone {
namespace {

class EmptyBackend final : public StoreBackend {
 public:
  bool shared() const override { return false; }
  const std::string& staging_folder() const override { return no_folder_; }

  absl::Status Put(const std::string&, absl::string_view,
                   const Context&) override {
    return absl::OkStatus();
  }
  absl::Status PutFile(const std::string&, const StagedFile&,
                       const Context&) override {
    return absl::OkStatus();
  }
  absl::Status Touch(const std::string&, const Context&) override {
    return absl::OkStatus();
  }
  absl::Status Delete(const std::string&, const Context&) override {
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<std::string>> Get(const std::string&,
                                                 const Context&) override {
    return std::nullopt;
  }
  absl::StatusOr<std::optional<StoredObject>> Stat(const std::string&,
                                                   const Context&) override {
    return std::nullopt;
  }
  absl::Status List(const std::string&, const std::string&, const Visitor&,
                    const Context&) override {
    return absl::OkStatus();
  }
  absl::StatusOr<FilePtr> Open(const std::string&, uint64_t) override {
    return Error(reason::kModelNotFound, "a private server has no uploads");
  }

 private:
  // Nothing can be made below a device.
  const std::string no_folder_ = "/dev/null";
};

}  // namespace

std::unique_ptr<StoreBackend> MakeEmptyBackend() {
  return std::make_unique<EmptyBackend>();
}

}  // namespace loadstone
