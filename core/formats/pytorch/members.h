#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_MEMBERS_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_MEMBERS_H_

#include <cstddef>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"
#include "core/formats/pytorch/container.h"

namespace loadstone::pytorch {

// A named part of an object.
struct Member {
  enum Role {
    // A container's item, or what a module's state_dict takes: a parameter, a
    // persistent buffer or a submodule.
    kItem,
    // Any other attribute, or a set's element.
    kAttribute,
    // A module's attribute whose name starts with an underscore.
    kInternal,
  };

  Role role;
  // An index for a sequence's element.
  pickle::Value key;
  // Among its siblings.
  size_t position;
  pickle::Value value;
  // It adds to its module's state_dict, but saved itself in a form that only
  // its class can read, as quantized layers do.
  bool is_packed = false;
};

// Whether a dict, which may be null, is the __dict__ of an nn.Module.
bool AreModuleAttributes(const pickle::Object* attributes);

// Sees a checkpoint's objects as a tree of named members. All of its work is
// charged to the heap.
class MemberTree {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const Member&)>;

  MemberTree(Container& container, pickle::Heap& heap)
      : container_(container), heap_(heap) {}

  Container& container() const { return container_; }
  pickle::Heap& heap() const { return heap_; }

  // Whether it is a container, or an instance with attributes.
  static bool HasMembers(const pickle::Object& object);
  absl::StatusOr<bool> IsModule(const pickle::Object& object);

  // In the file's order. Stops at the first error.
  absl::Status ForEach(const pickle::Object& object, Visitor visit);
  // Visits `__args__` and `__state__`, which are what the pickle makes the
  // object from. Only a top-level key leads into them.
  absl::Status ForEachRawPart(const pickle::Object& object, Visitor visit);

  // The key as it stands in a dotted name, in valid UTF-8. One that is over the
  // limit on names is cut, but stays over it.
  absl::StatusOr<std::string> NameOf(const Member& member);

  // What a top-level key selects from the root: a member of that name, else one
  // at that dotted path, else a dict of the members that have it as a prefix.
  absl::StatusOr<pickle::Value> Select(absl::string_view key);

 private:
  struct Search;

  absl::Status ForEachEntry(const pickle::Object* dict, Member::Role role,
                            Visitor visit);
  absl::Status ForEachOfModule(const pickle::Object& attributes, Visitor visit);
  absl::Status ForEachOfScriptModule(const pickle::Object* attributes,
                                     const ScriptModule& module, Visitor visit);
  absl::StatusOr<const ScriptModule*> ScriptModuleOf(
      const pickle::Object* object);
  // Whether `rest` was found under `parent`.
  absl::StatusOr<bool> Find(pickle::Value parent, absl::string_view rest,
                            uint64_t depth, Search& search);

  Container& container_;
  pickle::Heap& heap_;
};

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_MEMBERS_H_
