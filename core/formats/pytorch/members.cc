#include "core/formats/pytorch/members.h"

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/top_level_key.h"
#include "core/formats/pickle/literals.h"
#include "core/formats/pytorch/rebuild.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;

// An instance's __dict__ and its slots. Either may be null.
std::array<const Object*, 2> AttributesOf(const Object& object) {
  if (object.kind != Object::kInstance) return {};
  if (object.state.elements().size() == 2) {
    return {object.state[0].dict(), object.state[1].dict()};
  }
  return {object.state.dict(), nullptr};
}

// An instance of one of torch's C++ classes, such as packed quantized weights.
bool IsScriptObject(const Object* object) {
  return object != nullptr && (object->class_name() == "torch.ScriptObject" ||
                               object->class_name() == "torch._C.ScriptObject");
}

}  // namespace

// nn.Module's subclasses are known only by the attributes that they all have.
bool AreModuleAttributes(const Object* attributes) {
  return attributes != nullptr && attributes->Find("_parameters").object() &&
         attributes->Find("_modules").object();
}

// The progress of looking for a top-level key.
struct MemberTree::Search {
  absl::string_view key;
  Value found;
  // For the error: the keys at the furthest point reached, in full.
  size_t least_rest = SIZE_MAX;
  std::vector<std::string> keys_there;
};

bool MemberTree::HasMembers(const Object& object) {
  const auto attributes = AttributesOf(object);
  return object.kind <= Object::kDict || attributes[0] || attributes[1];
}

absl::StatusOr<const ScriptModule*> MemberTree::ScriptModuleOf(
    const Object* object) {
  if (object == nullptr || object->kind != Object::kInstance) return nullptr;
  return container_.FindScriptModule(object->class_name());
}

absl::StatusOr<bool> MemberTree::IsModule(const Object& object) {
  ASSIGN_OR_RETURN(const ScriptModule* script, ScriptModuleOf(&object));
  return script != nullptr || AreModuleAttributes(AttributesOf(object)[0]);
}

absl::Status MemberTree::ForEach(const Object& object, Visitor visit) {
  if (object.kind == Object::kDict)
    return ForEachEntry(&object, Member::kItem, visit);
  if (object.kind < Object::kDict) {
    RETURN_IF_ERROR(heap_.Spend(1 + object.items.size()));
    const Member::Role role =
        object.kind == Object::kSet ? Member::kAttribute : Member::kItem;
    for (size_t i = 0; i < object.items.size(); ++i) {
      RETURN_IF_ERROR(visit({role, Value::Int(i), i, object.items[i]}));
    }
    return absl::OkStatus();
  }
  const auto [attributes, slots] = AttributesOf(object);
  ASSIGN_OR_RETURN(const ScriptModule* script, ScriptModuleOf(&object));
  if (script != nullptr)
    return ForEachOfScriptModule(attributes, *script, visit);
  if (AreModuleAttributes(attributes))
    return ForEachOfModule(*attributes, visit);
  RETURN_IF_ERROR(ForEachEntry(attributes, Member::kAttribute, visit));
  return ForEachEntry(slots, Member::kAttribute, visit);
}

absl::Status MemberTree::ForEachRawPart(const Object& object, Visitor visit) {
  const bool is_tensor = IsTensor(object, container_);
  const std::pair<absl::string_view, Value> parts[] = {
      {"__args__", is_tensor ? Value() : object.arguments},
      {"__state__", is_tensor ? TensorAttributes(object) : object.state}};
  for (const auto& [name, value] : parts) {
    if (value.object() == nullptr) continue;
    RETURN_IF_ERROR(
        visit({Member::kInternal, Value::Chars(Value::kText, name), 0, value}));
  }
  return absl::OkStatus();
}

absl::Status MemberTree::ForEachEntry(const Object* dict, Member::Role role,
                                      Visitor visit) {
  if (dict == nullptr) return absl::OkStatus();
  RETURN_IF_ERROR(heap_.Spend(1 + dict->items.size() / 2));
  for (size_t i = 0; i < dict->items.size(); i += 2) {
    RETURN_IF_ERROR(visit({role, dict->items[i], i / 2, dict->items[i + 1]}));
  }
  return absl::OkStatus();
}

absl::Status MemberTree::ForEachOfModule(const Object& attributes,
                                         Visitor visit) {
  // ModuleDict, ParameterDict and the like all keep to these three dicts.
  const Object* parameters = attributes.Find("_parameters").dict();
  const Object* buffers = attributes.Find("_buffers").dict();
  const Object* modules = attributes.Find("_modules").dict();
  absl::flat_hash_set<absl::string_view> non_persistent;
  for (const Value& name :
       attributes.Find("_non_persistent_buffers_set").elements()) {
    RETURN_IF_ERROR(heap_.SpendOnBytes(name.text().size()));
    non_persistent.insert(name.text());
  }
  RETURN_IF_ERROR(
      ForEachEntry(&attributes, Member::kAttribute, [&](Member member) {
        const Object* dict = member.value.dict();
        if (dict != nullptr &&
            (dict == parameters || dict == buffers || dict == modules)) {
          return absl::OkStatus();
        }
        if (absl::StartsWith(member.key.text(), "_"))
          member.role = Member::kInternal;
        member.is_packed = IsScriptObject(member.value.object());
        return visit(member);
      }));
  RETURN_IF_ERROR(ForEachEntry(parameters, Member::kItem, visit));
  RETURN_IF_ERROR(ForEachEntry(buffers, Member::kItem, [&](Member member) {
    RETURN_IF_ERROR(heap_.SpendOnBytes(member.key.text().size()));
    if (non_persistent.contains(member.key.text()))
      member.role = Member::kAttribute;
    return visit(member);
  }));
  return ForEachEntry(modules, Member::kItem, [&](Member member) {
    const Object* module = member.value.object();
    if (module != nullptr && module->kind == Object::kInstance) {
      const Object* own = AttributesOf(*module)[0];
      RETURN_IF_ERROR(heap_.Spend(own != nullptr ? own->items.size() / 2 : 0));
      member.is_packed = !AreModuleAttributes(own);
    }
    return visit(member);
  });
}

absl::Status MemberTree::ForEachOfScriptModule(const Object* attributes,
                                               const ScriptModule& module,
                                               Visitor visit) {
  return ForEachEntry(attributes, Member::kAttribute,
                      [&](Member member) -> absl::Status {
                        const absl::string_view name = member.key.text();
                        RETURN_IF_ERROR(heap_.SpendOnBytes(name.size()));
                        ASSIGN_OR_RETURN(const ScriptModule* submodule,
                                         ScriptModuleOf(member.value.object()));
                        if (submodule != nullptr ||
                            module.parameters_and_buffers.contains(name)) {
                          member.role = Member::kItem;
                        } else if (absl::StartsWith(name, "_")) {
                          member.role = Member::kInternal;
                        }
                        return visit(member);
                      });
}

absl::StatusOr<std::string> MemberTree::NameOf(const Member& member) {
  const Value key = member.key;
  const Object* object = key.object();
  std::string name;
  if (key.kind() == Value::kText || key.kind() == Value::kBigInt) {
    const absl::string_view text =
        key.text().substr(0, heap_.context().limits().name_bytes.value + 1);
    name = IsValidUtf8(text) ? std::string(text) : Printable(text);
  } else if (object != nullptr &&
             (IsTensor(*object, container_) ||
              (!key.is_sequence() &&
               key.object()->arguments.elements().empty()))) {
    // Such a key has no text that tells it from others, so use its position.
    name = absl::StrCat("#", member.position);
  } else {
    name = pickle::Repr(key);
  }
  // Spelling out an object costs far more than copying text.
  RETURN_IF_ERROR(object ? heap_.Spend(name.size())
                         : heap_.SpendOnBytes(name.size()));
  return name;
}

absl::StatusOr<bool> MemberTree::Find(Value parent, absl::string_view rest,
                                      uint64_t depth, Search& search) {
  RETURN_IF_ERROR(heap_.context().limits().nesting_depth.Check(
      depth, "the depth of the top-level key"));
  if (parent.object() == nullptr) return false;
  std::optional<Value> exact;
  std::vector<std::pair<absl::string_view, Value>> on_path;
  std::vector<Value> prefixed;
  std::vector<std::string> keys;
  const absl::string_view done =
      search.key.substr(0, search.key.size() - rest.size());
  const auto compare = [&](const Member& member) -> absl::Status {
    ASSIGN_OR_RETURN(const std::string name, NameOf(member));
    if (name == rest) {
      exact = member.value;
    } else if (const auto deeper = NameUnder(name, rest)) {
      on_path.emplace_back(*deeper, member.value);
    } else if (const auto suffix = NameUnder(rest, name);
               suffix && member.role == Member::kItem) {
      prefixed.insert(prefixed.end(),
                      {heap_.NewChars(Value::kText, *suffix), member.value});
    }
    if (member.role == Member::kInternal || rest.size() >= search.least_rest) {
      return absl::OkStatus();
    }
    keys.push_back(absl::StrCat(done, name));
    return heap_.SpendOnBytes(sizeof(std::string) + keys.back().size());
  };
  RETURN_IF_ERROR(ForEachRawPart(*parent.object(), compare));
  if (!IsTensor(*parent.object(), container_)) {
    RETURN_IF_ERROR(ForEach(*parent.object(), compare));
  }
  if (exact.has_value()) {
    search.found = *exact;
    return true;
  }
  if (!keys.empty()) {
    search.least_rest = rest.size();
    search.keys_there = std::move(keys);
  }
  for (const auto& [deeper, child] : on_path) {
    ASSIGN_OR_RETURN(const bool found, Find(child, deeper, depth + 1, search));
    if (found) return true;
  }
  if (prefixed.empty()) return false;
  search.found = Value::Of(heap_.NewObject(Object::kDict, prefixed));
  return true;
}

absl::StatusOr<Value> MemberTree::Select(absl::string_view key) {
  if (key.empty()) return container_.root();
  Search search{.key = key};
  ASSIGN_OR_RETURN(const bool found, Find(container_.root(), key, 1, search));
  if (found) return search.found;
  return KeyNotFound(key, std::move(search.keys_there));
}

}  // namespace loadstone::pytorch
