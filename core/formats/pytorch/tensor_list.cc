#include "core/formats/pytorch/tensor_list.h"

#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/top_level_key.h"
#include "core/formats/pickle/literals.h"
#include "core/formats/pytorch/rebuild.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;

template <typename Visit>
void ForEachReference(const Object& object, Visit visit) {
  for (const Value& value : {object.callable, object.arguments, object.state}) {
    if (value.object() != nullptr) visit(*value.object());
  }
  for (const Value& value : object.items) {
    if (value.object() != nullptr) visit(*value.object());
  }
}

// What is known of an object.
struct Marks {
  // It is a tensor or a storage.
  bool is_data = false;
  // It is one, or refers to one by some path.
  bool leads_to_data = false;
  bool on_path = false;
  bool passed_over = false;
  // It is listed, or has been searched for tensors that are not.
  bool accounted = false;
};

// Finds, in linear time, the objects that are worth entering. The others may be
// nested or shared without bound, and must not make the file fail.
std::vector<Marks> MarkData(const MemberTree& tree) {
  const auto& objects = tree.heap().objects();
  std::vector<Marks> marks(objects.size());
  // The referrers of object i are at [starts[i], starts[i + 1]).
  std::vector<uint32_t> starts(objects.size() + 1);
  std::vector<uint32_t> pending;
  for (const Object& object : objects) {
    ForEachReference(object,
                     [&](const Object& target) { ++starts[target.id]; });
    if (object.kind == Object::kPersistent ||
        IsTensor(object, tree.container())) {
      marks[object.id] = {.is_data = true, .leads_to_data = true};
      pending.push_back(object.id);
    }
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<uint32_t> referrers(starts.back());
  for (const Object& object : objects) {
    ForEachReference(object, [&](const Object& target) {
      referrers[--starts[target.id]] = object.id;
    });
  }
  while (!pending.empty()) {
    const uint32_t id = pending.back();
    pending.pop_back();
    for (uint32_t i = starts[id]; i < starts[id + 1]; ++i) {
      if (!std::exchange(marks[referrers[i]].leads_to_data, true)) {
        pending.push_back(referrers[i]);
      }
    }
  }
  return marks;
}

// Finds all the names first and makes the tensors afterwards. Shared objects
// can give a small file exponentially many names, and this way it reaches a
// limit before the costly part.
class TensorLister {
 public:
  TensorLister(MemberTree& tree, absl::string_view top_level_key)
      : tree_(tree),
        heap_(tree.heap()),
        key_(top_level_key),
        tally_(heap_.context()),
        marks_(MarkData(tree)) {}

  absl::StatusOr<Checkpoint> List(const Object* root) {
    Checkpoint checkpoint{.format = std::string(tree_.container().format()),
                          .warnings = tree_.container().warnings()};
    if (root != nullptr) {
      // A key that selects an object asks for its attributes.
      ASSIGN_OR_RETURN(const bool is_module, tree_.IsModule(*root));
      RETURN_IF_ERROR(Walk(*root, 0, !key_.empty() && !is_module));
    }
    AddWarnings(checkpoint.warnings);
    RETURN_IF_ERROR(MakeTensors(checkpoint.tensors));
    if (const std::string* name = FindRepeatedName(checkpoint.tensors)) {
      return Error(
          reason::kNameCollision, "two tensors have the name ", Quote(*name),
          " once keys are joined with dots; read one part at a time with "
          "top_level_key, or save the file with distinct keys");
    }
    return checkpoint;
  }

 private:
  struct Place {
    std::string path;
    const Object* object;
  };

  absl::Status Walk(const Object& object, uint64_t depth,
                    bool with_attributes) {
    Marks& marks = marks_[object.id];
    if (IsTensor(object, tree_.container())) {
      marks.accounted = true;
      found_.push_back({depth == 0 ? kLoneTensorName : path_, &object});
      is_lone_ = depth == 0;
      return tally_.Add(path_);
    }
    if (marks.on_path) {
      if (cycle_.empty()) cycle_ = Quote(StoredName(path_));
      return absl::OkStatus();
    }
    const Limits& limits = heap_.context().limits();
    RETURN_IF_ERROR(
        limits.nesting_depth.Check(depth + 1, "the depth of a tensor"));
    marks.on_path = true;
    RETURN_IF_ERROR(
        tree_.ForEach(object, [&](const Member& member) -> absl::Status {
          const Object* child = member.value.object();
          if (child == nullptr || !marks_[child->id].leads_to_data)
            return absl::OkStatus();
          ASSIGN_OR_RETURN(const std::string name, tree_.NameOf(member));
          const size_t parent_size = path_.size();
          absl::StrAppend(&path_, depth > 0 ? "." : "", name);
          if (member.is_packed) {
            RETURN_IF_ERROR(AddPacked(*child));
          } else if (member.role == Member::kItem || with_attributes) {
            RETURN_IF_ERROR(Walk(*child, depth + 1, false));
          } else {
            RETURN_IF_ERROR(PassOver(*child));
          }
          path_.resize(parent_size);
          return absl::OkStatus();
        }));
    marks.on_path = false;
    // It may hold more than its members: in its arguments, say.
    return PassOver(object);
  }

  // Its tensors have no known names, so it stands for them as unsupported.
  absl::Status AddPacked(const Object& object) {
    found_.push_back({path_, &object});
    RETURN_IF_ERROR(tally_.Add(path_));
    return PassOver(object);
  }

  absl::Status PassOver(const Object& object) {
    if (std::exchange(marks_[object.id].passed_over, true))
      return absl::OkStatus();
    passed_over_.push_back({path_, &object});
    return heap_.SpendOnBytes(sizeof(Place) + path_.size());
  }

  // Each object is searched once, whatever the number of calls.
  bool HoldsUnlistedData(const Object& start) {
    bool holds = false;
    std::vector<const Object*> pending;
    const auto reach = [&](const Object& object) {
      Marks& marks = marks_[object.id];
      if (!marks.leads_to_data || std::exchange(marks.accounted, true)) return;
      holds |= marks.is_data;
      if (!marks.is_data) pending.push_back(&object);
    };
    reach(start);
    while (!pending.empty()) {
      const Object* object = pending.back();
      pending.pop_back();
      ForEachReference(*object, reach);
    }
    return holds;
  }

  void AddWarnings(std::vector<std::string>& warnings) {
    std::vector<std::string> holders;
    for (const Place& place : passed_over_) {
      if (!HoldsUnlistedData(*place.object)) continue;
      holders.push_back(place.path.empty() ? "(the root)"
                                           : StoredName(place.path));
    }
    if (!holders.empty()) {
      warnings.push_back(absl::StrCat(
          "tensors that are in no dict, list or state_dict are not listed: "
          "see ",
          QuoteSome(holders),
          "; to read an attribute, give its path as top_level_key"));
    } else if (found_.empty()) {
      warnings.push_back(key_.empty() ? "the file holds no tensors"
                                      : Quote(key_) + " holds no tensors");
    }
    if (!cycle_.empty()) {
      warnings.push_back(cycle_ +
                         " refers back to a container that it is in; such "
                         "cycles are not followed");
    }
  }

  std::string StoredName(absl::string_view path) const {
    if (key_.empty()) return std::string(path);
    return is_lone_ ? std::string(key_) : absl::StrCat(key_, ".", path);
  }

  absl::Status MakeTensors(std::vector<NamedTensor>& tensors) {
    TensorRebuilder rebuilder(tree_.container(), heap_);
    tensors.reserve(found_.size());
    for (Place& place : found_) {
      NamedTensor& named = tensors.emplace_back();
      const std::string& stored =
          named.source_names.emplace_back(StoredName(place.path));
      RETURN_IF_ERROR(heap_.SpendOnBytes(sizeof(named) + key_.size()));
      named.name = std::move(place.path);
      const Object& object = *place.object;
      absl::StatusOr<LazyTensor> tensor =
          IsTensor(object, tree_.container())
              ? rebuilder.Rebuild(object)
              : Unservable("it is a ", Quote(object.class_name()),
                           ", whose tensors only that class can unpack; save "
                           "the model's state_dict()");
      if (tensor.ok()) {
        named.tensor = *std::move(tensor);
      } else if (HasReason(tensor.status(), reason::kTensorUnsupported) ||
                 HasReason(tensor.status(), reason::kStepNotApplicable)) {
        named.unsupported_reason = std::string(tensor.status().message());
        RETURN_IF_ERROR(heap_.SpendOnBytes(named.unsupported_reason.size()));
      } else {
        return InTensor(tensor.status(), stored);
      }
    }
    return absl::OkStatus();
  }

  MemberTree& tree_;
  pickle::Heap& heap_;
  const absl::string_view key_;
  TensorTally tally_;
  std::vector<Marks> marks_;
  std::string path_;
  std::vector<Place> found_;
  bool is_lone_ = false;
  std::vector<Place> passed_over_;
  // The first, quoted.
  std::string cycle_;
};

}  // namespace

absl::StatusOr<Checkpoint> ListTensors(MemberTree& tree,
                                       absl::string_view top_level_key) {
  ASSIGN_OR_RETURN(const Value root, tree.Select(top_level_key));
  if (!top_level_key.empty() && root.object() == nullptr) {
    return Error(reason::kKeyNotFound, "the top-level key ",
                 Quote(top_level_key), " holds the value ", pickle::Repr(root),
                 " and no tensors; choose another, or read it as config");
  }
  return TensorLister(tree, top_level_key).List(root.object());
}

}  // namespace loadstone::pytorch
