#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/archive/tar_directory.h"
#include "core/formats/common/checks.h"
#include "core/formats/pickle/unpickler.h"
#include "core/formats/pytorch/container.h"

namespace loadstone::pytorch {
namespace {

using pickle::ByteCursor;
using pickle::Unpickle;
using pickle::Value;

// The members "storages" and "tensors" are each a pickled count and as many
// records, a pickle and some binary data each. "pickle" refers to them by key.
class TarContainer final : public Container {
 public:
  explicit TarContainer(pickle::Heap& heap) : heap_(heap) {}

  absl::Status Open(const std::map<std::string, FileRange>& members) {
    ByteCursor storages(members.at("storages"), heap_.context());
    RETURN_IF_ERROR(ReadRecords(storages, &TarContainer::ReadStorage));
    RETURN_IF_ERROR(ReadStorageViews(storages));
    ByteCursor tensors(members.at("tensors"), heap_.context());
    RETURN_IF_ERROR(ReadRecords(tensors, &TarContainer::ReadTensor));
    ByteCursor pickled(members.at("pickle"), heap_.context());
    ASSIGN_OR_RETURN(root_, Unpickle(pickled, heap_));
    return CheckReferences();
  }

  absl::string_view format() const override { return "pytorch-tar"; }
  Value root() const override { return root_; }

  absl::StatusOr<Storage> FindStorage(Value id) override {
    ASSIGN_OR_RETURN(const std::string key, StorageKey(id));
    const auto found = storages_.find(key);
    if (found != storages_.end()) return found->second;
    return Malformed("the storage or tensor ", Quote(key), " is missing");
  }

  const PersistentTensor* FindTensor(Value id) const override {
    const auto found = tensors_.find(StorageKey(id).value_or(""));
    return found == tensors_.end() ? nullptr : &found->second;
  }

 private:
  using RecordReader = absl::Status (TarContainer::*)(const std::string& key,
                                                      Value head, ByteCursor&);

  absl::Status ReadRecords(ByteCursor& cursor, RecordReader read) {
    ASSIGN_OR_RETURN(const Value count, Unpickle(cursor, heap_));
    for (int64_t i = 0; i < count.integer().value_or(0); ++i) {
      RETURN_IF_ERROR(heap_.SpendOnBytes(sizeof(PersistentTensor)));
      ASSIGN_OR_RETURN(const Value head, Unpickle(cursor, heap_));
      ASSIGN_OR_RETURN(const std::string key, StorageKey(head[0]));
      RETURN_IF_ERROR((this->*read)(key, head, cursor));
    }
    return absl::OkStatus();
  }

  // `head` is (key, device, class).
  absl::Status ReadStorage(const std::string& key, Value head,
                           ByteCursor& cursor) {
    const ElementType* type = FindStorageType(head[2].text());
    if (type == nullptr) {
      return Malformed("the storage class ", Quote(head[2].text()),
                       " is unknown");
    }
    ASSIGN_OR_RETURN(const uint64_t count, cursor.TakeNumber<uint64_t>());
    ASSIGN_OR_RETURN(
        FileRange bytes,
        cursor.Skip(CheckedMultiply(count, type->bytes).value_or(UINT64_MAX)));
    storages_.insert_or_assign(key, Storage{std::move(bytes), type});
    return absl::OkStatus();
  }

  // A list of (key, the whole storage's key, offset, count).
  absl::Status ReadStorageViews(ByteCursor& cursor) {
    ASSIGN_OR_RETURN(const Value views, Unpickle(cursor, heap_));
    for (const Value& view : views.elements()) {
      RETURN_IF_ERROR(heap_.SpendOnBytes(sizeof(Storage)));
      ASSIGN_OR_RETURN(const std::string key, StorageKey(view[0]));
      ASSIGN_OR_RETURN(const Storage whole, FindStorage(view[1]));
      ASSIGN_OR_RETURN(storages_[key], SliceStorage(whole, view[2], view[3]));
    }
    return absl::OkStatus();
  }

  // `head` is (key, the storage's key, class). The rank takes the first half of
  // eight bytes; the shape, the strides and the offset follow.
  absl::Status ReadTensor(const std::string& key, Value head,
                          ByteCursor& cursor) {
    ASSIGN_OR_RETURN(Storage storage, FindStorage(head[1]));
    ASSIGN_OR_RETURN(const uint32_t rank, cursor.TakeNumber<uint32_t>());
    RETURN_IF_ERROR(cursor.Take(sizeof(rank)).status());
    RETURN_IF_ERROR(
        heap_.context().limits().rank.Check(rank, "a tensor's rank"));
    RETURN_IF_ERROR(heap_.Spend(rank));
    StorageRegion region;
    for (std::vector<int64_t>* numbers : {&region.shape, &region.strides}) {
      while (numbers->size() < rank) {
        ASSIGN_OR_RETURN(numbers->emplace_back(), cursor.TakeNumber<int64_t>());
      }
    }
    ASSIGN_OR_RETURN(region.offset, cursor.TakeNumber<int64_t>());
    // This torch gave an empty tensor no axes.
    if (rank == 0 && storage.bytes.size == 0) region = {0, {0}, {1}};
    tensors_.insert_or_assign(
        key, PersistentTensor{std::move(storage), std::move(region)});
    return absl::OkStatus();
  }

  // A dangling reference would pass for a value that is no tensor.
  absl::Status CheckReferences() {
    for (const pickle::Object& object : heap_.objects()) {
      if (object.kind == pickle::Object::kPersistent &&
          FindTensor(object.arguments) == nullptr) {
        RETURN_IF_ERROR(FindStorage(object.arguments).status());
      }
    }
    return absl::OkStatus();
  }

  pickle::Heap& heap_;
  absl::flat_hash_map<std::string, Storage> storages_;
  absl::flat_hash_map<std::string, PersistentTensor> tensors_;
  Value root_;
};

}  // namespace

absl::StatusOr<ContainerPtr> OpenTar(const FilePtr& file, pickle::Heap& heap) {
  ASSIGN_OR_RETURN(const auto members, ReadTarDirectory(file, heap.context()));
  for (const char* needed : {"pickle", "tensors", "storages"}) {
    if (members.contains(needed)) continue;
    return Truncated("its tar archive lacks the member '", needed, "'");
  }
  auto container = std::make_unique<TarContainer>(heap);
  RETURN_IF_ERROR(container->Open(members));
  return container;
}

}  // namespace loadstone::pytorch
