#ifndef LOADSTONE_CORE_FORMATS_PICKLE_VALUE_H_
#define LOADSTONE_CORE_FORMATS_PICKLE_VALUE_H_

#include <cstdint>
#include <memory_resource>
#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/formats/common/file_range.h"

namespace loadstone::pickle {

struct Object;

// A Python value: small, freely copied, and valid while its Heap lives.
class Value {
 public:
  enum Kind : uint8_t {
    kNone,
    kBool,
    kInt,
    kFloat,
    // These have text(): decimal digits; a str, which need not be UTF-8; bytes;
    // and a class or function as "module.name".
    kBigInt,
    kText,
    kBytes,
    kGlobal,
    // Bytes that are too many to copy.
    kFileBytes,
    kObject,
  };

  Value() = default;
  static Value Bool(bool value) { return {kBool, {.integer = value}}; }
  static Value Int(int64_t value) { return {kInt, {.integer = value}}; }
  static Value Float(double value) { return {kFloat, {.real = value}}; }
  // These refer to their argument.
  static Value Chars(Kind kind, absl::string_view text) {
    return {kind, {.chars = text.data()}, text.size()};
  }
  static Value Of(const FileRange* range) {
    return {kFileBytes, {.range = range}};
  }
  static Value Of(Object* object) { return {kObject, {.object = object}}; }

  Kind kind() const { return static_cast<Kind>(kind_); }

  // Each gives nothing, zero or an empty result for a value of another kind.
  bool is_true() const {
    return (kind_ == kBool || kind_ == kInt) && payload_.integer != 0;
  }
  std::optional<int64_t> integer() const {
    return kind_ == kInt ? std::optional(payload_.integer) : std::nullopt;
  }
  double real() const { return kind_ == kFloat ? payload_.real : 0; }
  absl::string_view text() const {
    return size_ > 0 ? absl::string_view(payload_.chars, size_) : "";
  }
  const FileRange* file_range() const {
    return kind_ == kFileBytes ? payload_.range : nullptr;
  }
  Object* object() const {
    return kind_ == kObject ? payload_.object : nullptr;
  }
  // Of a tuple, list or set.
  absl::Span<const Value> elements() const;
  // None if there is no such element.
  Value operator[](size_t index) const {
    const absl::Span<const Value> all = elements();
    return index < all.size() ? all[index] : Value();
  }
  bool is_sequence() const;
  // The object, if it is a dict.
  const Object* dict() const;

 private:
  union Payload {
    int64_t integer;
    double real;
    const char* chars;
    const FileRange* range;
    Object* object;
  };

  Value(Kind kind, Payload payload, uint64_t size = 0)
      : kind_(kind), size_(size), payload_(payload) {}

  uint64_t kind_ : 8 = kNone;
  uint64_t size_ : 56 = 0;
  Payload payload_{};
};

// A value with identity. Objects may be shared and may form cycles.
struct Object {
  enum Kind : uint8_t {
    // These include instances of their subclasses.
    kTuple,
    kList,
    kSet,
    kDict,
    // A call that was recorded in place of being made.
    kInstance,
    // A reference to something outside the pickle; `arguments` is its id.
    kPersistent,
  };

  Kind kind;
  // Its position in the heap.
  uint32_t id;
  // The class or function that makes it. None for a built-in container.
  Value callable;
  Value arguments;
  // What __setstate__ would be given.
  Value state;
  // For a dict, keys and values alternate.
  std::pmr::vector<Value> items;

  // Such as "argparse.Namespace". Empty unless `callable` is a global.
  absl::string_view class_name() const {
    return callable.kind() == Value::kGlobal ? callable.text() : "";
  }
  // A dict's value for a str key, or None. Takes linear time.
  Value Find(absl::string_view key) const {
    for (size_t i = kind == kDict ? items.size() : 0; i >= 2; i -= 2) {
      const Value& candidate = items[i - 2];
      if (candidate.kind() == Value::kText && candidate.text() == key) {
        return items[i - 1];
      }
    }
    return {};
  }
};

inline bool Value::is_sequence() const {
  return kind_ == kObject && payload_.object->kind <= Object::kSet;
}

inline absl::Span<const Value> Value::elements() const {
  if (!is_sequence()) return {};
  return payload_.object->items;
}

inline const Object* Value::dict() const {
  return kind_ == kObject && payload_.object->kind == Object::kDict
             ? payload_.object
             : nullptr;
}

}  // namespace loadstone::pickle

#endif  // LOADSTONE_CORE_FORMATS_PICKLE_VALUE_H_
