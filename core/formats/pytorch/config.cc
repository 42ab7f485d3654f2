#include "core/formats/pytorch/config.h"

#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/little_endian.h"
#include "core/formats/pickle/literals.h"
#include "core/formats/pytorch/numpy.h"
#include "core/formats/pytorch/rebuild.h"
#include "core/tensor/fill.h"

namespace loadstone::pytorch {
namespace {

using pickle::Object;
using pickle::Value;
using v1::ConfigEntry;

// A larger NumPy array is data, not configuration.
constexpr int64_t kMaxArrayElements = 256;
constexpr size_t kMaxClassNameBytes = 256;

ConfigEntry Opaque(std::string what) {
  ConfigEntry entry;
  entry.set_opaque_value(std::move(what));
  return entry;
}

ConfigEntry ContainerEntry(bool is_list, absl::string_view class_name) {
  ConfigEntry entry;
  (is_list ? entry.mutable_list_value() : entry.mutable_map_value())
      ->set_class_name(Printable(class_name.substr(0, kMaxClassNameBytes)));
  return entry;
}

// The text that a path or a device stands for.
std::optional<std::string> AsText(const Object& object) {
  constexpr size_t kMostParts = 256;
  constexpr size_t kLongestPart = 4 * kKiB;
  const absl::string_view name = object.class_name();
  const bool is_path = absl::StartsWith(name, "pathlib.");
  if ((!is_path && name != "torch.device") ||
      object.arguments.elements().size() > kMostParts) {
    return std::nullopt;
  }
  const char separator = !is_path                              ? ':'
                         : absl::EndsWith(name, "WindowsPath") ? '\\'
                                                               : '/';
  std::string text;
  for (const Value& part : object.arguments.elements()) {
    if (part.text().size() > kLongestPart) return std::nullopt;
    if (!text.empty() && text.back() != separator) text += separator;
    text += part.kind() == Value::kText ? std::string(part.text())
                                        : pickle::Repr(part);
  }
  return text.empty() ? "." : text;
}

// The type of eight bytes that holds every value of a real type.
DataType Widest(DataType type) {
  if (IsFloat(type)) return DATA_TYPE_F64;
  return type == DATA_TYPE_U64 ? type : DATA_TYPE_I64;
}

// `bytes` holds an element of `type` as Widest(type).
ConfigEntry NumberEntry(DataType type, absl::string_view bytes) {
  ConfigEntry entry;
  const auto integer = LoadLittleEndian<int64_t>(bytes);
  if (IsFloat(type)) {
    entry.set_float_value(LoadLittleEndian<double>(bytes));
  } else if (type == DATA_TYPE_BOOL) {
    entry.set_bool_value(integer != 0);
  } else if (type == DATA_TYPE_U64 && integer < 0) {
    entry.set_big_int_value(absl::StrCat(static_cast<uint64_t>(integer)));
  } else {
    entry.set_int_value(integer);
  }
  return entry;
}

class ValueLister {
 public:
  explicit ValueLister(MemberTree& tree)
      : tree_(tree),
        context_(tree.heap().context()),
        builder_(context_.limits()) {}

  absl::StatusOr<Config> List(Value root) && {
    RETURN_IF_ERROR(Add("", root));
    if (builder_.empty())
      RETURN_IF_ERROR(builder_.Add("", Opaque("torch.Tensor")));
    return std::move(builder_).Finish();
  }

 private:
  absl::Status Add(absl::string_view key, Value value) {
    if (value.object() != nullptr) return AddObject(key, value);
    ASSIGN_OR_RETURN(ConfigEntry entry, PlainEntry(value));
    return builder_.Add(key, std::move(entry));
  }

  absl::StatusOr<ConfigEntry> PlainEntry(Value value) const {
    ConfigEntry entry;
    const FileRange* range = value.file_range();
    const uint64_t size = range != nullptr ? range->size : value.text().size();
    if (size > kMaxConfigValueBytes) return OversizeEntry(size);
    switch (value.kind()) {
      case Value::kNone:
        entry.set_none_value(true);
        return entry;
      case Value::kBool:
        entry.set_bool_value(value.is_true());
        return entry;
      case Value::kInt:
        entry.set_int_value(*value.integer());
        return entry;
      case Value::kBigInt:
        entry.set_big_int_value(std::string(value.text()));
        return entry;
      case Value::kFloat:
        entry.set_float_value(value.real());
        return entry;
      case Value::kText:
        return TextEntry(value.text());
      case Value::kBytes:
        entry.set_bytes_value(std::string(value.text()));
        return entry;
      case Value::kFileBytes: {
        ASSIGN_OR_RETURN(
            *entry.mutable_bytes_value(),
            range->file->ReadString(range->offset, size, context_));
        return entry;
      }
      default:
        return Opaque(pickle::Repr(value));
    }
  }

  absl::Status AddObject(absl::string_view key, Value value) {
    const Object& object = *value.object();
    if (IsTensor(object, tree_.container())) return absl::OkStatus();
    if (MemberTree::HasMembers(object)) return AddMembers(key, object);
    if (const auto text = AsText(object))
      return builder_.Add(key, TextEntry(*text));
    if (const auto array = NumpyTensor(value, tree_.heap()); array.ok()) {
      return AddArray(key, *array);
    }
    return builder_.Add(key, Opaque(pickle::Repr(value)));
  }

  absl::Status AddMembers(absl::string_view key, const Object& object) {
    if (!on_path_.insert(&object).second) {
      return builder_.Add(key, Opaque("a reference to an enclosing value"));
    }
    RETURN_IF_ERROR(builder_.Open(
        key, ContainerEntry(object.kind < Object::kDict, object.class_name())));
    bool had_members = false;
    RETURN_IF_ERROR(
        tree_.ForEach(object, [&](const Member& member) -> absl::Status {
          if (member.role == Member::kInternal) return absl::OkStatus();
          had_members = true;
          ASSIGN_OR_RETURN(const std::string name, tree_.NameOf(member));
          return Add(name, member.value);
        }));
    builder_.Close(/*drop_if_empty=*/had_members);
    on_path_.erase(&object);
    return absl::OkStatus();
  }

  absl::Status AddArray(absl::string_view key, const LazyTensor& array) {
    if (array.element_count() > kMaxArrayElements ||
        (array.element_count() == 0 && array.rank() > 1) ||
        KindOf(array.dtype()) == TypeKind::kComplex) {
      return builder_.Add(
          key,
          Opaque(absl::StrCat("numpy.ndarray of ", DataTypeName(array.dtype()),
                              " ", ShapeText(array.shape()))));
    }
    ASSIGN_OR_RETURN(const LazyTensor wide, array.Cast(Widest(array.dtype())));
    ASSIGN_OR_RETURN(const std::string bytes, FillString(wide, context_));
    return AddElements(key, array.dtype(), array.shape(), bytes);
  }

  absl::Status AddElements(absl::string_view key, DataType type,
                           absl::Span<const int64_t> shape,
                           absl::string_view bytes) {
    if (shape.empty()) return builder_.Add(key, NumberEntry(type, bytes));
    RETURN_IF_ERROR(builder_.Open(key, ContainerEntry(true, "numpy.ndarray")));
    for (int64_t i = 0; i < shape[0]; ++i) {
      const size_t size = bytes.size() / shape[0];
      RETURN_IF_ERROR(AddElements(absl::StrCat(i), type, shape.subspan(1),
                                  bytes.substr(i * size, size)));
    }
    builder_.Close(/*drop_if_empty=*/false);
    return absl::OkStatus();
  }

  MemberTree& tree_;
  const Context& context_;
  ConfigBuilder builder_;
  absl::flat_hash_set<const Object*> on_path_;
};

}  // namespace

absl::StatusOr<Config> ListValues(MemberTree& tree,
                                  absl::string_view top_level_key) {
  ASSIGN_OR_RETURN(const Value root, tree.Select(top_level_key));
  return ValueLister(tree).List(root);
}

}  // namespace loadstone::pytorch
