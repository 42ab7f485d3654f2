#include "core/store/space_backend.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "core/io/folder.h"
#include "core/store/layout.h"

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
    if (!IsInMemory(key)) return whole_.Touch(prefix_ + key, context);
    const absl::MutexLock lock(&mutex_);
    intents_[std::string(BaseName(key))] = absl::Now();
    return absl::OkStatus();
  }
  absl::Status Delete(const std::string& key, const Context& context) override {
    if (!IsInMemory(key)) return whole_.Delete(prefix_ + key, context);
    const absl::MutexLock lock(&mutex_);
    intents_.erase(std::string(BaseName(key)));
    return absl::OkStatus();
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
    if (!IsInMemory(folder))
      return whole_.List(prefix_ + folder, after, visit, context);
    for (const auto& [name, modified] : CopyIntents()) {
      if (name > after && !visit({name, 0, modified})) break;
    }
    return absl::OkStatus();
  }
  absl::StatusOr<FilePtr> Open(const std::string& key, uint64_t size) override {
    return whole_.Open(prefix_ + key, size);
  }

 private:
  bool IsInMemory(const std::string& key) const {
    return !shared() && absl::StartsWith(key, layout::kIntents);
  }
  std::map<std::string, absl::Time> CopyIntents() {
    const absl::MutexLock lock(&mutex_);
    return intents_;
  }

  StoreBackend& whole_;
  const std::string prefix_;

  absl::Mutex mutex_;
  // When each was last touched.
  std::map<std::string, absl::Time> intents_;
};

}  // namespace

std::unique_ptr<StoreBackend> MakeSpaceBackend(StoreBackend& whole,
                                               std::string prefix) {
  return std::make_unique<SpaceBackend>(whole, std::move(prefix));
}

}  // namespace loadstone
