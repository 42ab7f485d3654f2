#include "core/formats/pytorch/tensor_list.h"

#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/top_level_key.h"
#include "core/formats/pickle/literals.h"
#include "core/formats/pytorch/numpy.h"
#include "core/formats/pytorch/quantized.h"
#include "core/formats/pytorch/rebuild.h"
#include "core/formats/pytorch/references.h"
#include "core/formats/pytorch/unlisted_data.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;

// Finds all the names first and makes the tensors afterwards. Shared objects
// can give a small file exponentially many names, and this way it reaches a
// limit before the costly part.
class TensorLister {
 public:
  TensorLister(MemberTree& tree, const ReadOptions& options)
      : tree_(tree),
        heap_(tree.heap()),
        options_(options),
        key_(options.top_level_key),
        tally_(heap_.context()),
        references_(heap_),
        on_path_(heap_.objects().size()) {
    std::vector<uint32_t> data;
    for (const Object& object : heap_.objects()) {
      if (object.kind == Object::kPersistent || IsListable(object)) {
        data.push_back(object.id);
      }
    }
    leads_to_data_ = references_.LeadingTo(std::move(data));
  }

  absl::StatusOr<Checkpoint> List(const Object* root) {
    Checkpoint checkpoint{.format = std::string(tree_.container().format()),
                          .warnings = tree_.container().warnings()};
    if (root != nullptr) {
      // A key that selects an object asks for its attributes.
      ASSIGN_OR_RETURN(const bool is_module, tree_.IsModule(*root));
      RETURN_IF_ERROR(Walk(*root, 0, !key_.empty() && !is_module));
    }
    RETURN_IF_ERROR(MakeTensors(checkpoint.tensors));
    if (const std::string* name = FindRepeatedName(checkpoint.tensors)) {
      return Error(
          reason::kNameCollision, "two tensors have the name ", Quote(*name),
          " once keys are joined with dots; read one part at a time with "
          "top_level_key, or save the file with distinct keys");
    }
    RETURN_IF_ERROR(AddWarnings(root, checkpoint));
    return checkpoint;
  }

 private:
  struct Place {
    std::string path;
    const Object* object;
  };

  bool IsListable(const Object& object) const {
    return IsTensor(object, tree_.container()) ||
           (options_.numpy_arrays && IsNumpyArray(object));
  }

  absl::Status Walk(const Object& object, uint64_t depth,
                    bool with_attributes) {
    if (IsListable(object)) {
      found_.push_back({depth == 0 ? kLoneTensorName : path_, &object});
      is_lone_ = depth == 0;
      return tally_.Add(path_);
    }
    if (on_path_[object.id]) {
      if (cycle_.empty()) cycle_ = Quote(StoredName(path_));
      return absl::OkStatus();
    }
    const Limits& limits = heap_.context().limits();
    RETURN_IF_ERROR(
        limits.nesting_depth.Check(depth + 1, "the depth of a tensor"));
    on_path_[object.id] = true;
    RETURN_IF_ERROR(
        tree_.ForEach(object, [&](const Member& member) -> absl::Status {
          const Object* child = member.value.object();
          if (child == nullptr || !leads_to_data_[child->id])
            return absl::OkStatus();
          ASSIGN_OR_RETURN(const std::string name, tree_.NameOf(member));
          const size_t parent_size = path_.size();
          absl::StrAppend(&path_, depth > 0 ? "." : "", name);
          if (member.is_packed) {
            // Its tensors have no known names, so it stands for them.
            found_.push_back({path_, child});
            RETURN_IF_ERROR(tally_.Add(path_));
          } else if (member.role == Member::kItem || with_attributes) {
            RETURN_IF_ERROR(Walk(*child, depth + 1, false));
          }
          path_.resize(parent_size);
          return absl::OkStatus();
        }));
    on_path_[object.id] = false;
    return absl::OkStatus();
  }

  absl::Status AddWarnings(const Object* root, Checkpoint& checkpoint) {
    if (root != nullptr) {
      ASSIGN_OR_RETURN(
          const std::vector<LeftOut> unlisted,
          FindUnlistedData(tree_, references_, *root, listed_, options_));
      for (const LeftOut& data : unlisted) data.ReportTo(checkpoint);
    }
    for (const LeftOut& data : tree_.container().DataOutsidePickle()) {
      data.ReportTo(checkpoint);
    }
    if (found_.empty() && checkpoint.why_none_listed.empty()) {
      checkpoint.warnings.push_back(key_.empty()
                                        ? "the file holds no tensors"
                                        : Quote(key_) + " holds no tensors");
    }
    if (!cycle_.empty()) {
      checkpoint.warnings.push_back(
          cycle_ +
          " refers back to a container that it is in; such cycles are not "
          "followed");
    }
    return absl::OkStatus();
  }

  std::string StoredName(absl::string_view path) const {
    if (key_.empty()) return std::string(path);
    return is_lone_ ? std::string(key_) : absl::StrCat(key_, ".", path);
  }

  absl::StatusOr<LazyTensor> MakeTensor(const Object& object,
                                        TensorRebuilder& rebuilder) {
    if (!IsListable(object)) {
      return Unservable("it is a ", Quote(object.class_name()),
                        ", whose tensors only that class can unpack; save "
                        "the model's state_dict()");
    }
    absl::StatusOr<LazyTensor> tensor = rebuilder.Rebuild(object);
    listed_.push_back({&object, tensor.ok()});
    return tensor;
  }

  absl::Status MakeTensors(std::vector<NamedTensor>& tensors) {
    TensorRebuilder rebuilder(tree_.container(), heap_);
    std::vector<std::pair<size_t, Encoding>> encodings;
    tensors.reserve(found_.size());
    for (Place& place : found_) {
      NamedTensor& named = tensors.emplace_back();
      const std::string& stored =
          named.source_names.emplace_back(StoredName(place.path));
      RETURN_IF_ERROR(heap_.SpendOnBytes(sizeof(named) + key_.size()));
      named.name = std::move(place.path);
      absl::StatusOr<LazyTensor> tensor = MakeTensor(*place.object, rebuilder);
      if (tensor.ok()) {
        named.tensor = *std::move(tensor);
      } else if (HasReason(tensor.status(), reason::kTensorUnsupported) ||
                 HasReason(tensor.status(), reason::kStepNotApplicable)) {
        // A fault here costs only this tensor, which is not served anyway.
        auto encoding = rebuilder.RebuildQuantized(*place.object);
        named.unsupported_reason = std::string(
            (encoding.ok() ? tensor.status() : encoding.status()).message());
        if (encoding.ok() && encoding->has_value()) {
          encodings.emplace_back(tensors.size() - 1, **std::move(encoding));
        }
        RETURN_IF_ERROR(heap_.SpendOnBytes(named.unsupported_reason.size()));
      } else {
        return InTensor(tensor.status(), stored);
      }
    }
    AttachEncodings(std::move(encodings), tensors);
    return absl::OkStatus();
  }

  MemberTree& tree_;
  pickle::Heap& heap_;
  const ReadOptions& options_;
  const absl::string_view key_;
  TensorTally tally_;
  const ReferenceGraph references_;
  // Both are by object id.
  std::vector<bool> leads_to_data_;
  std::vector<bool> on_path_;
  std::string path_;
  std::vector<Place> found_;
  std::vector<ListedObject> listed_;
  bool is_lone_ = false;
  // The first, quoted.
  std::string cycle_;
};

}  // namespace

absl::StatusOr<Checkpoint> ListTensors(MemberTree& tree,
                                       const ReadOptions& options) {
  const std::string& key = options.top_level_key;
  ASSIGN_OR_RETURN(const Value root, tree.Select(key));
  if (!key.empty() && root.object() == nullptr) {
    return Error(reason::kKeyNotFound, "the top-level key ", Quote(key),
                 " holds the value ", pickle::Repr(root),
                 " and no tensors; choose another, or read it as config");
  }
  return TensorLister(tree, options).List(root.object());
}

}  // namespace loadstone::pytorch
