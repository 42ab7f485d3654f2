// Two searches. The first follows every reference, so that it misses no data.
// The second runs only if the first found some, and follows members to give
// each find a path that a user can ask for.

#include "core/formats/pytorch/unlisted_data.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/formats/archive/zip_directory.h"
#include "core/formats/numpy/header.h"
#include "core/formats/pickle/unpickler.h"
#include "core/formats/pytorch/numpy.h"
#include "core/formats/pytorch/rebuild.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;

// Whether bytes start as a file that torch.save or numpy.save wrote.
bool StartsAsSavedTensors(absl::string_view head) {
  return LooksLikeLegacyStream(head) || numpy::LooksLikeNpy(head) ||
         (LooksLikeZip(head) && (absl::StrContains(head, "data.pkl") ||
                                 absl::StrContains(head, ".npy")));
}

// Whether `head`, the start of a pickle, names a module that rebuilds arrays or
// tensors. Ray and others keep a model's state as such a pickle within theirs.
bool NamesTensorModule(absl::string_view head) {
  constexpr absl::string_view kModules[] = {"numpy.core.", "numpy._core.",
                                            "torch._utils"};
  return absl::c_any_of(kModules, [head](absl::string_view name) {
    return absl::StrContains(head, name);
  });
}

class DataSurvey {
 public:
  DataSurvey(MemberTree& tree, const ReadOptions& options)
      : tree_(tree),
        heap_(tree.heap()),
        options_(options),
        rebuilder_(tree.container(), heap_),
        reached_(heap_.objects().size()) {}

  absl::Status Search(const Object& root,
                      absl::Span<const ListedObject> listed) {
    // A served tensor accounts for what it is made from, but not for tensors in
    // its own attributes, such as a quantized weight's scales.
    std::vector<Value> starts;
    for (const auto& [object, is_served] : listed) {
      const Value attributes = is_served ? TensorAttributes(*object) : Value();
      if (attributes.object() != nullptr) starts.push_back(attributes);
      AccountFor(*object, attributes.object());
    }
    Reach(&root);
    for (const Value& start : starts) Reach(start.object());
    while (!pending_.empty()) {
      const Object& object = *pending_.back();
      pending_.pop_back();
      RETURN_IF_ERROR(Inspect(object));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<LeftOut>> Locate(
      const Object& root, const ReferenceGraph& references) && {
    if (finds_.empty()) return std::vector<LeftOut>();
    std::vector<uint32_t> ids;
    ids.reserve(finds_.size());
    for (const auto& [id, find] : finds_) ids.push_back(id);
    worth_entering_ = references.LeadingTo(std::move(ids));
    worth_entering_[root.id] = false;
    // Breadth first, so that each find gets its shortest path.
    queue_.push_back({&root, options_.top_level_key});
    for (; !queue_.empty(); queue_.pop_front()) {
      RETURN_IF_ERROR(Visit(queue_.front()));
    }
    for (const auto& [id, find] : finds_) {
      unreachable_.Add("(a dict's key, or a place too deep to name)",
                       find.bytes);
    }
    return std::vector{std::move(attributes_), std::move(arrays_),
                       std::move(arrays_in_attributes_),
                       std::move(unreachable_)};
  }

 private:
  struct Find {
    enum Kind { kTensor, kArray, kRawBytes } kind;
    uint64_t bytes;
  };

  struct Place {
    const Object* object;
    std::string path;
    // The length of the start of `path` from which only items lead here, so
    // that it lists this place as a top-level key. Zero if it needs none.
    size_t key_size = 0;
    uint64_t depth = 0;
  };

  void Reach(const Object* object) {
    if (object == nullptr || reached_[object->id]) return;
    reached_[object->id] = true;
    pending_.push_back(object);
  }

  // Keeps all that `whole` refers to, but for `except`, from being found.
  void AccountFor(const Object& whole, const Object* except) {
    std::vector<const Object*> parts = {&whole};
    reached_[whole.id] = true;
    while (!parts.empty()) {
      const Object& part = *parts.back();
      parts.pop_back();
      ForEachValue(part, [&](Value value) {
        const Object* inner = value.object();
        if (inner == nullptr || inner == except || reached_[inner->id]) return;
        reached_[inner->id] = true;
        parts.push_back(inner);
      });
    }
  }

  absl::Status Inspect(const Object& object) {
    if (IsTensor(object, tree_.container())) {
      const absl::StatusOr<LazyTensor> tensor = rebuilder_.Rebuild(object);
      if (!tensor.ok()) RETURN_IF_ERROR(heap_.context().Check());
      finds_[object.id] = {Find::kTensor, tensor.ok() ? tensor->size_bytes()
                                                      : StorageBytes(object)};
      AccountFor(object, nullptr);
    } else if (IsNumpyArray(object)) {
      const uint64_t bytes = NumpyArrayBytes(object);
      if (bytes > 0) finds_[object.id] = {Find::kArray, bytes};
      AccountFor(object, nullptr);
    } else if (object.kind == Object::kPersistent) {
      finds_[object.id] = {Find::kRawBytes, StorageBytes(object)};
    } else {
      std::vector<Value> blobs;
      ForEachValue(object, [&](Value value) {
        Reach(value.object());
        if (value.kind() == Value::kBytes || value.file_range() != nullptr) {
          blobs.push_back(value);
        }
      });
      for (const Value& blob : blobs)
        RETURN_IF_ERROR(InspectBlob(object, blob));
    }
    return absl::OkStatus();
  }

  // A storage outside torch.save, and any checkpoint that was saved to a buffer
  // first, are bytes that hold a file.
  absl::Status InspectBlob(const Object& holder, Value blob) {
    constexpr size_t kMagicBytes = 256;
    // A pickle may have many other values before its first array.
    constexpr uint64_t kBlobHeadBytes = 64 * kKiB;
    // Each may be a round trip to a remote file.
    constexpr int kMostReads = 256;
    absl::string_view head = blob.text().substr(0, kBlobHeadBytes);
    std::string fetched;
    uint64_t size = blob.text().size();
    if (const FileRange* range = blob.file_range()) {
      if (++blob_reads_ > kMostReads) return absl::OkStatus();
      size = range->size;
      ASSIGN_OR_RETURN(
          fetched,
          range->file->ReadString(range->offset, std::min(size, kBlobHeadBytes),
                                  heap_.context()));
      head = fetched;
    }
    // A small file can refer to one blob many times, so searching is charged.
    const bool is_pickle = pickle::LooksLikePickle(head);
    if (is_pickle) RETURN_IF_ERROR(heap_.SpendOnBytes(head.size()));
    if (StartsAsSavedTensors(head.substr(0, kMagicBytes)) ||
        (is_pickle && NamesTensorModule(head))) {
      finds_.try_emplace(holder.id, Find{Find::kRawBytes, 0})
          .first->second.bytes += size;
    }
    return absl::OkStatus();
  }

  // The size of the storages that lie a few references below `object`, as
  // those of a sparse or quantized tensor do.
  uint64_t StorageBytes(const Object& object) {
    constexpr size_t kMostLookedAt = 256;
    std::vector<const Object*> parts = {&object};
    uint64_t bytes = 0;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i]->kind == Object::kPersistent) {
        const auto storage = tree_.container().FindStorage(parts[i]->arguments);
        if (storage.ok()) bytes += storage->bytes.size;
      } else if (parts[i]->items.size() < kMostLookedAt) {
        ForEachValue(*parts[i], [&](Value value) {
          if (value.object() != nullptr && parts.size() < kMostLookedAt &&
              std::find(parts.begin(), parts.end(), value.object()) ==
                  parts.end()) {
            parts.push_back(value.object());
          }
        });
      }
    }
    return bytes;
  }

  absl::Status Visit(const Place& place) {
    if (const auto found = finds_.extract(place.object->id)) {
      Record(place, found.mapped());
    }
    const Limits& limits = heap_.context().limits();
    if (place.depth + 1 >= limits.nesting_depth.value) return absl::OkStatus();
    const auto enter = [&](const Member& member) -> absl::Status {
      const Object* child = member.value.object();
      if (child == nullptr || !worth_entering_[child->id]) {
        return absl::OkStatus();
      }
      ASSIGN_OR_RETURN(const std::string name, tree_.NameOf(member));
      std::string path =
          absl::StrCat(place.path, place.path.empty() ? "" : ".", name);
      if (path.size() > limits.name_bytes.value) return absl::OkStatus();
      RETURN_IF_ERROR(heap_.SpendOnBytes(sizeof(Place) + path.size()));
      worth_entering_[child->id] = false;
      const size_t key_size =
          member.role == Member::kItem ? place.key_size : path.size();
      queue_.push_back({child, std::move(path), key_size, place.depth + 1});
      return absl::OkStatus();
    };
    if (!IsTensor(*place.object, tree_.container())) {
      // A fault in a part that is not listed does not spoil the rest.
      const absl::Status status = tree_.ForEach(*place.object, enter);
      if (!HasReason(status, reason::kFileMalformed)) RETURN_IF_ERROR(status);
    }
    return tree_.ForEachRawPart(*place.object, enter);
  }

  void Record(const Place& place, const Find& find) {
    const std::string path = place.path.empty() ? "(the root)" : place.path;
    const std::string key = path.substr(0, place.key_size);
    if (find.kind == Find::kRawBytes) {
      unreachable_.Add(path, find.bytes);
    } else if (find.kind == Find::kTensor || options_.numpy_arrays) {
      attributes_.Add(key, find.bytes);
    } else if (key.empty()) {
      arrays_.Add(path, find.bytes);
    } else {
      arrays_in_attributes_.Add(key, find.bytes);
    }
  }

  MemberTree& tree_;
  pickle::Heap& heap_;
  const ReadOptions& options_;
  TensorRebuilder rebuilder_;

  std::vector<bool> reached_;
  std::vector<const Object*> pending_;
  int blob_reads_ = 0;
  // By object id. A find is removed once it has a place.
  std::map<uint32_t, Find> finds_;

  std::vector<bool> worth_entering_;
  std::deque<Place> queue_;
  LeftOut attributes_{"tensor", "outside any dict, list or state_dict",
                      "to read from one of these, give it as top_level_key"};
  LeftOut arrays_{"NumPy array", "",
                  "to list arrays, set the view's numpy_arrays "
                  "(--numpy-arrays)"};
  LeftOut arrays_in_attributes_{
      "NumPy array", "outside any dict or list",
      "to read from one of these, give it as top_level_key and set the view's "
      "numpy_arrays (--numpy-arrays)"};
  LeftOut unreachable_{"piece",
                       "of tensor data that no name leads to, such as "
                       "a bare storage or a file kept as bytes",
                       "load the file in Python, and save them as tensors in a "
                       "dict"};
};

}  // namespace

absl::StatusOr<std::vector<LeftOut>> FindUnlistedData(
    MemberTree& tree, const ReferenceGraph& references, const Object& root,
    absl::Span<const ListedObject> listed, const ReadOptions& options) {
  DataSurvey survey(tree, options);
  RETURN_IF_ERROR(survey.Search(root, listed));
  return std::move(survey).Locate(root, references);
}

}  // namespace loadstone::pytorch
