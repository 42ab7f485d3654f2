#include "core/store/space_backend.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace loadstone {
namespace {

class SpaceBackend final : public StoreBackend {
 public:
  SpaceBackend(StoreBackend& whole, std::string prefix)
      : whole_(whole), prefix_(std::move(prefix)) {}

  bool shared() const override { return whole_.shared(); }
  const std::string& staging_folder() const override {
    return whole_.staging_folder();
  }
  absl::Status Put(const std::string& key, absl::string_view bytes,
                   const Context& context) override {
    return whole_.Put(prefix_ + key, bytes, context);
  }
  absl::Status PutFile(const std::string& key, const StagedFile& file,
                       const Context& context) override {
    return whole_.PutFile(prefix_ + key, file, context);
  }
  absl::Status Touch(const std::string& key, const Context& context) override {
    return whole_.Touch(prefix_ + key, context);
  }
  absl::Status Delete(const std::string& key, const Context& context) override {
    return whole_.Delete(prefix_ + key, context);
  }
  absl::StatusOr<std::optional<std::string>> Get(
      const std::string& key, const Context& context) override {
    return whole_.Get(prefix_ + key, context);
  }
  absl::StatusOr<std::optional<StoredObject>> Stat(
      const std::string& key, const Context& context) override {
    return whole_.Stat(prefix_ + key, context);
  }
  absl::Status List(const std::string& folder, const std::string& after,
                    const Visitor& visit, const Context& context) override {
    return whole_.List(prefix_ + folder, after, visit, context);
  }
  absl::StatusOr<FilePtr> Open(const std::string& key, uint64_t size) override {
    return whole_.Open(prefix_ + key, size);
  }

 private:
  StoreBackend& whole_;
  const std::string prefix_;
};

}  // namespace

std::unique_ptr<StoreBackend> MakeSpaceBackend(StoreBackend& whole,
                                               std::string prefix) {
  return std::make_unique<SpaceBackend>(whole, std::move(prefix));
}

}  // namespace loadstone
