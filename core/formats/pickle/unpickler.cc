#include "core/formats/pickle/unpickler.h"

#include <bit>
#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/pickle/calls.h"
#include "core/formats/pickle/literals.h"
#include "core/formats/pickle/opcodes.h"

namespace loadstone::pickle {
namespace {

using enum Opcode;

constexpr uint64_t kHighestProtocol = 5;

// Values by index. Picklers count up from zero, but any index is valid.
class Memo {
 public:
  size_t size() const { return dense_.size() + sparse_.size(); }

  // In Values.
  size_t footprint() const {
    return dense_.capacity() + 2 * sparse_.capacity();
  }

  void Put(uint64_t index, Value value) {
    if (index < dense_.size()) {
      dense_[index] = value;
    } else if (index == dense_.size() && sparse_.empty()) {
      dense_.push_back(value);
    } else {
      sparse_[index] = value;
    }
  }

  absl::StatusOr<Value> Get(uint64_t index) const {
    if (index < dense_.size()) return dense_[index];
    const auto found = sparse_.find(index);
    if (found != sparse_.end()) return found->second;
    return Malformed("the pickle refers to memo entry ", index,
                     ", which it never set");
  }

 private:
  std::vector<Value> dense_;
  absl::flat_hash_map<uint64_t, Value> sparse_;
};

// The pickle machine: a stack of values, some positions of which are marked.
class Unpickler {
 public:
  Unpickler(ByteCursor& cursor, Heap& heap) : cursor_(cursor), heap_(heap) {}

  absl::StatusOr<Value> Run() {
    for (size_t charged = 0;;) {
      const size_t footprint =
          stack_.capacity() + marks_.capacity() + memo_.footprint();
      RETURN_IF_ERROR(
          heap_.Spend(1 + footprint - std::exchange(charged, footprint)));
      ASSIGN_OR_RETURN(const Opcode opcode, cursor_.TakeNumber<Opcode>());
      if (opcode == kStop) break;
      uint64_t operand = 0;
      if (const int size = OperandBytes(opcode); size > 0) {
        ASSIGN_OR_RETURN(const absl::string_view bytes, cursor_.Take(size));
        std::memcpy(&operand, bytes.data(), size);
      }
      RETURN_IF_ERROR(Step(opcode, operand));
    }
    RETURN_IF_ERROR(Need(1));
    return stack_.back();
  }

 private:
  absl::Status Step(Opcode opcode, uint64_t operand) {
    switch (opcode) {
      case kProto:
        if (operand <= kHighestProtocol) return absl::OkStatus();
        return Error(reason::kFormatUnsupported, "the pickle has protocol ",
                     operand, "; save it with protocol 5 or lower");
      case kFrame:
      case kReadonlyBuffer:
        return absl::OkStatus();
      case kNextBuffer:
        return Error(reason::kFormatUnsupported,
                     "the pickle's buffers were kept out of band; save it "
                     "without a buffer_callback");

      case kMark:
        marks_.push_back(stack_.size());
        return absl::OkStatus();
      case kPop:
        if (Available() == 0) return Step(kPopMark, 0);
        stack_.pop_back();
        return absl::OkStatus();
      case kDup:
        RETURN_IF_ERROR(Need(1));
        return Push(stack_.back());
      case kMemoize:
        return Step(kBinPut, memo_.size());
      case kBinPut:
      case kLongBinPut:
        RETURN_IF_ERROR(Need(1));
        memo_.Put(operand, stack_.back());
        return absl::OkStatus();
      case kBinGet:
      case kLongBinGet: {
        ASSIGN_OR_RETURN(const Value value, memo_.Get(operand));
        return Push(value);
      }

      case kNone:
        return Push({});
      case kNewTrue:
      case kNewFalse:
        return Push(Value::Bool(opcode == kNewTrue));
      case kBinInt:
      case kBinInt1:
      case kBinInt2:
        return Push(Value::Int(static_cast<int32_t>(operand)));
      case kBinFloat:
        return Push(
            Value::Float(std::bit_cast<double>(__builtin_bswap64(operand))));
      case kLong1:
      case kLong4: {
        ASSIGN_OR_RETURN(const absl::string_view bytes, cursor_.Take(operand));
        RETURN_IF_ERROR(heap_.Spend(operand));
        return Push(ParseTwosComplement(bytes, heap_));
      }
      case kBinString:
      case kShortBinString:
      case kBinUnicode:
      case kShortBinUnicode:
      case kBinUnicode8:
        return PushChars(Value::kText, operand);
      case kBinBytes:
      case kShortBinBytes:
      case kBinBytes8:
      case kByteArray8:
        return PushChars(Value::kBytes, operand);
      case kExt1:
      case kExt2:
      case kExt4:
        return Push(
            MakeGlobal("copyreg.extension", absl::StrCat(operand), heap_));

      case kEmptyTuple:
        return Gather(Object::kTuple, 0);
      case kTuple1:
        return Gather(Object::kTuple, 1);
      case kTuple2:
        return Gather(Object::kTuple, 2);
      case kTuple3:
        return Gather(Object::kTuple, 3);
      case kEmptyList:
        return Gather(Object::kList, 0);
      case kEmptyDict:
        return Gather(Object::kDict, 0);
      case kEmptySet:
        return Gather(Object::kSet, 0);
      case kAppend:
        return Extend(Object::kList, 1);
      case kSetItem:
        return Extend(Object::kDict, 2);

      case kStackGlobal:
      case kReduce:
      case kNewObj:
        return Combine(opcode);
      case kNewObjEx:
        RETURN_IF_ERROR(Need(3));
        stack_.pop_back();
        return Combine(kNewObj);
      case kBuild:
        return Build();
      case kBinPersId:
        return MakePersistent();

      case kPopMark:
      case kTuple:
      case kList:
      case kDict:
      case kFrozenSet:
      case kAppends:
      case kSetItems:
      case kAddItems:
      case kObj:
        return StepFromMark(opcode);
      case kInt:
      case kLong:
      case kFloat:
      case kString:
      case kUnicode:
      case kGet:
      case kPut:
      case kPersId:
      case kGlobal:
      case kInst: {
        ASSIGN_OR_RETURN(const absl::string_view line, cursor_.TakeLine());
        return StepWithLine(opcode, line);
      }
      default:
        return Malformed("the pickle has the unknown opcode 0x",
                         absl::Hex(static_cast<int>(opcode), absl::kZeroPad2));
    }
  }

  // The opcodes that take everything above the latest mark.
  absl::Status StepFromMark(Opcode opcode) {
    if (marks_.empty()) return Malformed("the pickle lacks a MARK");
    const size_t count = Available();
    marks_.pop_back();
    switch (opcode) {
      case kTuple:
        return Gather(Object::kTuple, count);
      case kList:
        return Gather(Object::kList, count);
      case kDict:
        return Gather(Object::kDict, count);
      case kFrozenSet:
        return Gather(Object::kSet, count);
      case kAppends:
        return Extend(Object::kList, count);
      case kSetItems:
        return Extend(Object::kDict, count);
      case kAddItems:
        return Extend(Object::kSet, count);
      case kObj:
        if (count == 0) return Underflow();
        RETURN_IF_ERROR(Gather(Object::kTuple, count - 1));
        return Combine(kReduce);
      default:
        stack_.resize(stack_.size() - count);
        return absl::OkStatus();
    }
  }

  // The opcodes whose argument is a line of text.
  absl::Status StepWithLine(Opcode opcode, absl::string_view line) {
    uint64_t index = 0;
    switch (opcode) {
      case kGet:
      case kPut:
        if (!absl::SimpleAtoi(line, &index)) break;
        return Step(opcode == kGet ? kBinGet : kBinPut, index);
      case kPersId:
        stack_.push_back(heap_.NewChars(Value::kText, line));
        return MakePersistent();
      case kGlobal:
      case kInst: {
        const std::string module(line);
        ASSIGN_OR_RETURN(const absl::string_view name, cursor_.TakeLine());
        const Value global = MakeGlobal(module, name, heap_);
        if (opcode == kGlobal) return Push(global);
        RETURN_IF_ERROR(StepFromMark(kTuple));
        stack_.insert(stack_.end() - 1, global);
        return Combine(kReduce);
      }
      default:
        if (const auto value = ParseLiteral(opcode, line)) return Push(*value);
    }
    return Malformed("the pickle has the bad literal ", Quote(line));
  }

  std::optional<Value> ParseLiteral(Opcode opcode, absl::string_view line) {
    if (opcode == kInt && (line == "00" || line == "01")) {
      return Value::Bool(line == "01");
    }
    if (opcode == kInt || opcode == kLong) {
      return ParseDecimal(absl::StripSuffix(line, "L"), heap_);
    }
    if (opcode == kFloat) {
      double real = 0;
      if (!absl::SimpleAtod(line, &real)) return std::nullopt;
      return Value::Float(real);
    }
    const std::optional<std::string> text =
        opcode == kString ? ParseQuotedString(line) : ParseRawUnicode(line);
    if (!text.has_value()) return std::nullopt;
    return heap_.NewChars(Value::kText, *text);
  }

  // How many values lie above the latest mark.
  size_t Available() const {
    return stack_.size() - (marks_.empty() ? 0 : marks_.back());
  }
  static absl::Status Underflow() {
    return Malformed("the pickle takes more from its stack than it put there");
  }
  absl::Status Need(size_t count) const {
    return count <= Available() ? absl::OkStatus() : Underflow();
  }
  absl::Status NeedItems(Object::Kind kind, size_t count) const {
    if (kind != Object::kDict || count % 2 == 0) return Need(count);
    return Malformed("the pickle has a dict key with no value");
  }
  absl::Span<const Value> Top(size_t count) const {
    return absl::MakeConstSpan(stack_).last(count);
  }
  absl::Status Push(Value value) {
    stack_.push_back(value);
    return absl::OkStatus();
  }
  absl::Status Replace(size_t count, Value value) {
    stack_.resize(stack_.size() - count);
    return Push(value);
  }

  absl::Status PushChars(Value::Kind kind, uint64_t size) {
    if (kind == Value::kBytes && size > kMaxCopiedBytes) {
      ASSIGN_OR_RETURN(FileRange range, cursor_.Skip(size));
      return Push(heap_.NewFileBytes(std::move(range)));
    }
    ASSIGN_OR_RETURN(const absl::string_view bytes, cursor_.Take(size));
    return Push(heap_.NewChars(kind, bytes));
  }

  // Makes a container of the top `count` values.
  absl::Status Gather(Object::Kind kind, size_t count) {
    RETURN_IF_ERROR(NeedItems(kind, count));
    return Replace(count, Value::Of(kind == Object::kTuple
                                        ? heap_.NewTuple(Top(count))
                                        : heap_.NewObject(kind, Top(count))));
  }

  // Moves the top `count` values into the container under them. An instance
  // that is given items is of a subclass of that container.
  absl::Status Extend(Object::Kind kind, size_t count) {
    RETURN_IF_ERROR(NeedItems(kind, count));
    RETURN_IF_ERROR(Need(count + 1));
    Object* target = Top(count + 1)[0].object();
    if (target != nullptr) {
      DoubtNamedTuple(*target);
      if (target->kind == Object::kInstance) target->kind = kind;
    }
    if (target == nullptr || target->kind != kind) {
      return Malformed("the pickle adds items to something that takes none");
    }
    target->items.insert(target->items.end(), stack_.end() - count,
                         stack_.end());
    stack_.resize(stack_.size() - count);
    return absl::OkStatus();
  }

  // See Construct().
  static void DoubtNamedTuple(Object& object) {
    if (object.kind == Object::kTuple && object.arguments.is_sequence()) {
      object.kind = Object::kInstance;
      object.items.clear();
    }
  }

  absl::Status Combine(Opcode opcode) {
    RETURN_IF_ERROR(Need(2));
    const Value first = Top(2)[0];
    const Value second = Top(2)[1];
    if (opcode == kStackGlobal) {
      if (first.kind() != Value::kText || second.kind() != Value::kText) {
        return Malformed(
            "the pickle names a class by something else than text");
      }
      return Replace(2, MakeGlobal(first.text(), second.text(), heap_));
    }
    if (!second.is_sequence()) {
      return Malformed("the pickle makes a call whose arguments are no tuple");
    }
    return Replace(2, opcode == kReduce ? Call(first, second, heap_)
                                        : Construct(first, second, heap_));
  }

  absl::Status Build() {
    RETURN_IF_ERROR(Need(2));
    if (Object* target = Top(2)[0].object()) {
      // joblib writes an array's bytes right after this object, where an
      // opcode should be.
      if (absl::StrContains(target->class_name().substr(0, 64),
                            "joblib.numpy_pickle")) {
        return Error(reason::kFormatUnsupported,
                     "the file was written by joblib.dump, which keeps arrays "
                     "outside the pickle; load it with joblib.load, and save "
                     "it with torch.save or pickle.dump");
      }
      DoubtNamedTuple(*target);
      target->state = stack_.back();
    }
    stack_.pop_back();
    return absl::OkStatus();
  }

  absl::Status MakePersistent() {
    RETURN_IF_ERROR(Need(1));
    const Value id = stack_.back();
    // torch's older formats save a module's class as (class, file, source), or
    // as the same after "module".
    const Value type = id[0].text() == "module" ? id[1] : id[0];
    if (type.kind() == Value::kGlobal) return Replace(1, type);
    Object* reference = heap_.NewObject(Object::kPersistent);
    reference->arguments = id;
    return Replace(1, Value::Of(reference));
  }

  ByteCursor& cursor_;
  Heap& heap_;
  std::vector<Value> stack_;
  std::vector<size_t> marks_;
  Memo memo_;
};

}  // namespace

bool LooksLikePickle(absl::string_view head) {
  // Protocols 0 and 1 do not announce themselves.
  constexpr absl::string_view kStarts[] = {
      "\x80\x02", "\x80\x03", "\x80\x04",       "\x80\x05",    "(dp",    "(lp",
      "}q",       "]q",       "ccollections\n", "ccopy_reg\n", "ctorch."};
  return absl::c_any_of(kStarts, [head](absl::string_view start) {
    return absl::StartsWith(head, start);
  });
}

absl::StatusOr<Value> Unpickle(ByteCursor& cursor, Heap& heap) {
  return Unpickler(cursor, heap).Run();
}

}  // namespace loadstone::pickle
