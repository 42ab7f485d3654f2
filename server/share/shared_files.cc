#include "server/share/shared_files.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <memory>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "server/share/shared_layout.h"

namespace loadstone {
namespace {

// Each file costs a descriptor, however small it is.
constexpr size_t kMaxFiles = 256;
// No token can have this name, so no caller answers for what several map.
constexpr char kSharedMemoryOwner[] = "shared memory";

// Callers share a file only if they share the sources that it was made from, as
// in the cache, so that no tenant meets another's work or its errors.
std::string SharingKey(const Provenance& view) {
  return view.fingerprint + SourceIds(view.files);
}

bool IsInUse(const std::shared_ptr<const Descriptor>& file) {
  if (file.use_count() > 1 || flock(file->get(), LOCK_EX | LOCK_NB) != 0)
    return true;
  flock(file->get(), LOCK_UN);
  return false;
}

}  // namespace

absl::Status SharedFiles::CheckSize(uint64_t size) const {
  if (size > memory_.largest_bytes()) {
    return Error(reason::kSharingUnavailable, "the view needs ", size,
                 " bytes, too much of the limit memory-bytes of ",
                 memory_.limit_bytes(), "; use ReadTensors");
  }
  if (size <= budget_bytes_) return absl::OkStatus();
  return Error(reason::kSharingUnavailable, "the view needs ", size,
               " bytes, over the limit share-bytes of ", budget_bytes_,
               "; use ReadTensors");
}

absl::StatusOr<Descriptor> SharedFiles::Open(const Loaded<ResolvedView>& view,
                                             const Context& context) {
  ASSIGN_OR_RETURN(const auto made, flights_.Run(SharingKey(view), context,
                                                 [&](const Context& shared) {
                                                   return Make(view, shared);
                                                 }));
  const int original = static_cast<const Descriptor*>(made.get())->get();
  // Unlike dup(), this gives the caller a position and a lock of its own.
  Descriptor own(open(absl::StrCat("/proc/self/fd/", original).c_str(),
                      O_RDONLY | O_CLOEXEC));
  if (!own.valid()) return SystemError(errno, "open shared memory");
  // This fails if a caller has made its own lock exclusive, which marks the
  // file as in use just as well, and must not shut the others out.
  flock(own.get(), LOCK_SH | LOCK_NB);
  return own;
}

std::shared_ptr<const Descriptor> SharedFiles::Find(const std::string& key) {
  const absl::MutexLock lock(&mutex_);
  for (auto file = files_.begin(); file != files_.end(); ++file) {
    if (file->key != key) continue;
    files_.splice(files_.end(), files_, file);
    file->last_used = absl::Now();
    return file->descriptor;
  }
  return nullptr;
}

SingleFlight::Result SharedFiles::Make(const Loaded<ResolvedView>& view,
                                       const Context& context) {
  if (auto found = Find(SharingKey(view))) return found;
  const SharedLayout layout(*view.value);
  const uint64_t size = layout.size_bytes();
  // Its callers can use the stream, so it neither waits nor evicts any call.
  MemoryCharge charge(memory_, kSharedMemoryOwner, MemoryUse::kHeld);
  if (!charge.TryGrowTo(size)) {
    return Error(reason::kSharingUnavailable,
                 "other calls fill the limit memory-bytes of ",
                 memory_.limit_bytes());
  }
  {
    const absl::MutexLock lock(&mutex_);
    const auto full = [&] {
      return size_bytes_ + size > budget_bytes_ || files_.size() >= kMaxFiles;
    };
    EvictWhile([&](const File&) { return full(); });
    if (full()) {
      return Error(
          reason::kSharingUnavailable,
          "views that callers still map fill the limit share-bytes of ",
          budget_bytes_);
    }
    size_bytes_ += size;
  }
  absl::Cleanup give_back = [&] {
    const absl::MutexLock lock(&mutex_);
    size_bytes_ -= size;
  };
  ASSIGN_OR_RETURN(Descriptor sealed, layout.MakeSealedFile(context));
  auto descriptor = std::make_shared<const Descriptor>(std::move(sealed));
  const absl::MutexLock lock(&mutex_);
  std::move(give_back).Cancel();
  files_.push_back(
      {SharingKey(view), size, descriptor, absl::Now(), std::move(charge)});
  return descriptor;
}

void SharedFiles::EvictWhile(absl::FunctionRef<bool(const File&)> wanted) {
  for (auto file = files_.begin(); file != files_.end() && wanted(*file);) {
    if (IsInUse(file->descriptor)) {
      ++file;
    } else {
      size_bytes_ -= file->size;
      file = files_.erase(file);
    }
  }
}

void SharedFiles::EvictUnusedSince(absl::Time time) {
  const absl::MutexLock lock(&mutex_);
  EvictWhile([time](const File& file) { return file.last_used < time; });
}

bool SharedFiles::EvictIdle(uint64_t bytes) {
  const absl::MutexLock lock(&mutex_);
  const uint64_t before = size_bytes_;
  EvictWhile([&](const File&) { return before - size_bytes_ < bytes; });
  return size_bytes_ < before;
}

}  // namespace loadstone
