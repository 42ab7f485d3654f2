#include "core/formats/pickle/calls.h"

#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/pickle/literals.h"

namespace loadstone::pickle {
namespace {

// Nothing if the arguments are not of the expected form.
using Result = std::optional<Value>;

Value Record(Object* object, Value callable, Value arguments) {
  object->callable = callable;
  object->arguments = arguments;
  return Value::Of(object);
}

// A container of class `type` that starts with the items of `source`.
Result Collect(Object::Kind kind, Value type, Value source, Heap& heap) {
  if (absl::StartsWith(type.text(), "builtins.")) type = {};
  if (kind == Object::kDict && source.dict() != nullptr) {
    return Record(heap.NewObject(kind, source.dict()->items), type, {});
  }
  if (!source.is_sequence() && source.kind() != Value::kNone)
    return std::nullopt;
  Object* object = heap.NewObject(kind, source.elements());
  if (kind == Object::kDict) {
    object->items.clear();
    for (const Value& pair : source.elements()) {
      if (pair.elements().size() != 2) return std::nullopt;
      object->items.insert(object->items.end(), {pair[0], pair[1]});
    }
  }
  return Record(object, type, {});
}

template <Object::Kind kKind>
Result FromIterable(Value type, Value arguments, Heap& heap) {
  return Collect(kKind, type, arguments[0], heap);
}

Result DefaultDict(Value type, Value, Heap& heap) {
  return Collect(Object::kDict, type, {}, heap);
}

// Protocols before 3 spell bytes as a str and the codec that restores them.
Result Bytes(Value, Value arguments, Heap& heap) {
  const Value source = arguments[0];
  if (arguments.elements().empty()) return Value::Chars(Value::kBytes, "");
  if (source.kind() == Value::kBytes || source.kind() == Value::kFileBytes) {
    return source;
  }
  if (source.kind() != Value::kText ||
      (arguments[1].text() != "latin1" && arguments[1].text() != "latin-1") ||
      !heap.SpendOnBytes(source.text().size()).ok()) {
    return std::nullopt;
  }
  const std::optional<std::string> bytes = EncodeLatin1(source.text());
  if (!bytes.has_value()) return std::nullopt;
  return heap.NewChars(Value::kBytes, *bytes);
}

// Protocols before 2 make objects from (class, built-in base, base's value).
Result Reconstruct(Value, Value arguments, Heap& heap) {
  const Value type = arguments[0];
  const absl::string_view base = arguments[1].text();
  if (base == "builtins.dict")
    return Collect(Object::kDict, type, arguments[2], heap);
  if (base == "builtins.list")
    return Collect(Object::kList, type, arguments[2], heap);
  if (base == "builtins.tuple")
    return Collect(Object::kTuple, type, arguments[2], heap);
  return Record(heap.NewObject(Object::kInstance), type, {});
}

Result NewObject(Value, Value arguments, Heap& heap) {
  if (arguments.elements().empty()) return std::nullopt;
  Object* rest =
      heap.NewObject(Object::kTuple, arguments.elements().subspan(1));
  return Construct(arguments[0], Value::Of(rest), heap);
}

Result FirstArgument(Value, Value arguments, Heap&) { return arguments[0]; }

Result BuiltinType(Value, Value arguments, Heap& heap) {
  return MakeGlobal("builtins", arguments[0].text(), heap);
}

struct Builder {
  // A final "*" stands for any text.
  absl::string_view name;
  Result (*build)(Value callable, Value arguments, Heap& heap);
};

constexpr Builder kBuilders[] = {
    {"collections.OrderedDict", FromIterable<Object::kDict>},
    {"collections.Counter", FromIterable<Object::kDict>},
    {"collections.defaultdict", DefaultDict},
    {"collections.deque", FromIterable<Object::kList>},
    {"builtins.dict", FromIterable<Object::kDict>},
    {"builtins.list", FromIterable<Object::kList>},
    {"builtins.tuple", FromIterable<Object::kTuple>},
    {"builtins.set", FromIterable<Object::kSet>},
    {"builtins.frozenset", FromIterable<Object::kSet>},
    {"builtins.bytes", Bytes},
    {"builtins.bytearray", Bytes},
    {"_codecs.encode", Bytes},
    {"copyreg._reconstructor", Reconstruct},
    {"copyreg.__newobj__", NewObject},
    {"dill._dill._load_type", BuiltinType},
    {"torch.Size", FromIterable<Object::kTuple>},
    {"torch.return_types.*", FromIterable<Object::kTuple>},
    {"torch.jit._pickle.restore_type_tag", FirstArgument},
    {"torch.jit._pickle.build_*", FirstArgument},
};

bool Matches(absl::string_view name, absl::string_view pattern) {
  return absl::ConsumeSuffix(&pattern, "*") ? absl::StartsWith(name, pattern)
                                            : name == pattern;
}

}  // namespace

Value MakeGlobal(absl::string_view module, absl::string_view name, Heap& heap) {
  if (module == "__builtin__") module = "builtins";
  if (module == "copy_reg") module = "copyreg";
  return heap.NewChars(Value::kGlobal, absl::StrCat(module, ".", name));
}

Value Call(Value callable, Value arguments, Heap& heap) {
  if (callable.kind() == Value::kGlobal) {
    for (const Builder& builder : kBuilders) {
      if (!Matches(callable.text(), builder.name)) continue;
      if (const Result data = builder.build(callable, arguments, heap)) {
        return *data;
      }
    }
  }
  return Record(heap.NewObject(Object::kInstance), callable, arguments);
}

Value Construct(Value type, Value arguments, Heap& heap) {
  const absl::Span<const Value> items = arguments.elements();
  return Record(
      heap.NewObject(items.empty() ? Object::kInstance : Object::kTuple, items),
      type, arguments);
}

}  // namespace loadstone::pickle
