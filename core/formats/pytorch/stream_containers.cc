// The containers that are pickles one after another: the legacy stream, and a
// bare pickle.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/pickle/literals.h"
#include "core/formats/pickle/unpickler.h"
#include "core/formats/pytorch/container.h"

namespace loadstone::pytorch {
namespace {

using pickle::ByteCursor;
using pickle::Object;
using pickle::Unpickle;
using pickle::Value;

// The first pickle's integer, in decimal and as protocol 2 stores it.
constexpr absl::string_view kMagicDecimal = "119547037146038801333356";
constexpr absl::string_view kMagicBinary =
    "\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
constexpr int64_t kStreamVersion = 1001;

// Saving twice to one open file puts the second object here.
std::vector<LeftOut> TrailingData(uint64_t offset, uint64_t size) {
  if (size == 0) return {};
  LeftOut rest("stretch", "after the first saved object",
               "if several were saved to one file, save each to its own");
  rest.Add(absl::StrCat("offset ", offset), size);
  return {rest};
}

// Five pickles: the magic number, the version, facts about the machine, the
// object and the storages' keys. Then each storage as a count and its elements,
// which torch writes little-endian whatever the machine.
class LegacyStream final : public Container {
 public:
  absl::Status Open(const FileRange& range, pickle::Heap& heap) {
    ByteCursor cursor(range, heap.context());
    ASSIGN_OR_RETURN(const Value magic, Unpickle(cursor, heap));
    ASSIGN_OR_RETURN(const Value version, Unpickle(cursor, heap));
    if (magic.text() != kMagicDecimal || version.integer() != kStreamVersion) {
      return Malformed("it starts with the wrong magic number or version");
    }
    RETURN_IF_ERROR(Unpickle(cursor, heap).status());
    const size_t first_object = heap.objects().size();
    ASSIGN_OR_RETURN(root_, Unpickle(cursor, heap));
    RETURN_IF_ERROR(DeclareStorages(heap, first_object));
    ASSIGN_OR_RETURN(const Value keys, Unpickle(cursor, heap));
    RETURN_IF_ERROR(PlaceStorages(keys, cursor, *range.file, heap.context()));
    rest_ = TrailingData(range.size - cursor.remaining(), cursor.remaining());
    return absl::OkStatus();
  }

  absl::string_view format() const override { return "pytorch-legacy"; }
  Value root() const override { return root_; }
  std::vector<LeftOut> DataOutsidePickle() const override { return rest_; }

  absl::StatusOr<Storage> FindStorage(Value id) override {
    ASSIGN_OR_RETURN(const StorageId wanted, ParseStorageId(id));
    const auto found = storages_.find(wanted.key);
    if (found == storages_.end() || found->second.bytes.file == nullptr) {
      return Malformed("its storage ", Quote(wanted.key), " is missing");
    }
    Storage storage{found->second.bytes, wanted.type};
    if (wanted.view.kind() == Value::kNone) return storage;
    return SliceStorage(storage, wanted.view[1], wanted.view[2]);
  }

 private:
  // Only the references to a storage give its type, and so its size.
  absl::Status DeclareStorages(pickle::Heap& heap, size_t first_object) {
    for (size_t i = first_object; i < heap.objects().size(); ++i) {
      const Object& object = heap.objects()[i];
      if (object.kind != Object::kPersistent) continue;
      RETURN_IF_ERROR(heap.SpendOnBytes(sizeof(Storage) + sizeof(StorageId)));
      const absl::StatusOr<StorageId> id = ParseStorageId(object.arguments);
      if (HasReason(id.status(), reason::kTensorUnsupported)) {
        return Error(
            reason::kFormatUnsupported,
            "a tensor hides where the others lie: ", id.status().message(),
            "; save the file again with a current torch");
      }
      RETURN_IF_ERROR(id.status());
      storages_.try_emplace(id->key,
                            Storage{{.size = id->size_bytes}, id->type});
    }
    return absl::OkStatus();
  }

  absl::Status PlaceStorages(Value keys, ByteCursor& cursor,
                             const ByteFile& file, const Context& context) {
    std::vector<const Storage*> placed;
    std::vector<uint64_t> counts(keys.elements().size());
    std::vector<ReadRange> count_reads;
    for (const Value& listed : keys.elements()) {
      ASSIGN_OR_RETURN(const std::string key, StorageKey(listed));
      const auto found = storages_.find(key);
      if (found == storages_.end() || found->second.bytes.file != nullptr) {
        return Malformed("storage ", Quote(key), " is unused or listed twice");
      }
      Storage& storage = found->second;
      ASSIGN_OR_RETURN(const FileRange count, cursor.Skip(sizeof(uint64_t)));
      ASSIGN_OR_RETURN(storage.bytes, cursor.Skip(storage.bytes.size));
      count_reads.push_back(
          {count.offset,
           {reinterpret_cast<char*>(&counts[placed.size()]), count.size}});
      placed.push_back(&storage);
    }
    RETURN_IF_ERROR(file.Read(count_reads, context));
    for (size_t i = 0; i < placed.size(); ++i) {
      const uint64_t expected = placed[i]->bytes.size / placed[i]->type->bytes;
      if (counts[i] == expected) continue;
      return Malformed("storage ", pickle::Repr(keys[i]), " has a size of ",
                       counts[i], " elements where the pickle gives ",
                       expected);
    }
    return absl::OkStatus();
  }

  Value root_;
  std::vector<LeftOut> rest_;
  // One that has no file yet was declared but not placed.
  absl::flat_hash_map<std::string, Storage> storages_;
};

class BarePickle final : public Container {
 public:
  BarePickle(Value root, std::vector<LeftOut> rest)
      : root_(root), rest_(std::move(rest)) {}

  absl::string_view format() const override { return "pickle"; }
  Value root() const override { return root_; }
  std::vector<LeftOut> DataOutsidePickle() const override { return rest_; }

  absl::StatusOr<Storage> FindStorage(Value) override {
    return Error(reason::kFileMissing,
                 "its storage is missing, as when data.pkl is taken out of a "
                 "checkpoint; give the whole checkpoint, not unpacked");
  }

 private:
  const Value root_;
  const std::vector<LeftOut> rest_;
};

}  // namespace

bool LooksLikeLegacyStream(absl::string_view head) {
  // What comes before the number depends on the protocol.
  head = head.substr(0, 32);
  return absl::StrContains(head, kMagicBinary) ||
         absl::StrContains(head, kMagicDecimal);
}

absl::StatusOr<ContainerPtr> OpenLegacyStream(const FileRange& range,
                                              pickle::Heap& heap) {
  auto container = std::make_unique<LegacyStream>();
  RETURN_IF_ERROR(container->Open(range, heap));
  return container;
}

absl::StatusOr<ContainerPtr> OpenBarePickle(const FilePtr& file,
                                            pickle::Heap& heap) {
  ByteCursor cursor(WholeFile(file), heap.context());
  ASSIGN_OR_RETURN(const Value root, Unpickle(cursor, heap));
  if (root.object() == nullptr) {
    return Error(reason::kNotAModel,
                 "the file is the pickle of a plain value, ",
                 "or a checkpoint whose magic number is damaged; give a file "
                 "that torch.save wrote");
  }
  return std::make_unique<BarePickle>(
      root,
      TrailingData(file->size() - cursor.remaining(), cursor.remaining()));
}

}  // namespace loadstone::pytorch
