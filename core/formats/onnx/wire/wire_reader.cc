#include "core/formats/onnx/wire/wire_reader.h"

#include <algorithm>
#include <cstring>

#include "core/base/arithmetic.h"

namespace loadstone::onnx {
namespace {

// The window grows while reading is sequential, and starts small after a jump.
constexpr uint64_t kMinWindowBytes = 4 * kKiB;
constexpr uint64_t kMaxWindowBytes = kMiB;
constexpr uint64_t kBytesBetweenChecks = 64 * kKiB;
constexpr uint64_t kMaxFieldNumber = (1 << 29) - 1;

}  // namespace

WireReader::WireReader(FilePtr file, const Context& context)
    : file_(std::move(file)),
      context_(context),
      window_(file_->InMemory().value_or("")) {}

bool WireReader::Next(Extent& message, Field& field) {
  if (!ok() || message.size() == 0) return false;
  const uint64_t start = message.begin;
  const uint64_t tag = Take(message, WireType::kVarint);
  field.number = static_cast<int>(tag >> 3);
  field.type = static_cast<WireType>(tag & 7);
  const bool is_number = field.type == WireType::kVarint ||
                         field.type == WireType::kFixed32 ||
                         field.type == WireType::kFixed64;
  if (tag >> 3 == 0 || tag >> 3 > kMaxFieldNumber ||
      (!is_number && field.type != WireType::kBytes)) {
    Malformed("there is no protobuf field at byte ", start);
    return false;
  }
  field.extent.begin = message.begin;
  field.value = Take(message, is_number ? field.type : WireType::kVarint);
  Charge(message.begin - start);
  if (!is_number) {
    if (field.value > message.size()) {
      Overrun(message, field.value);
      return false;
    }
    field.extent.begin = message.begin;
    message.begin += field.value;
  }
  field.extent.end = message.begin;
  return ok();
}

int64_t WireReader::Int(const Field& field) {
  return Expect(field, WireType::kVarint) ? static_cast<int64_t>(field.value)
                                          : 0;
}

Extent WireReader::Message(const Field& field) {
  return Expect(field, WireType::kBytes) ? field.extent : Extent();
}

std::string WireReader::String(const Field& field) {
  const Extent extent = Message(field);
  if (!Charge(extent.size())) return "";
  return std::string(Peek(extent.begin, extent.size()));
}

std::string WireReader::Name(const Field& field) {
  Require(limits().name_bytes.Check(field.extent.size(), "a name's length"));
  return String(field);
}

void WireReader::Elements(const Field& field, WireType type,
                          absl::FunctionRef<void(uint64_t)> visit) {
  if (field.type == type) return visit(field.value);
  Extent packed = Message(field);
  while (ok() && packed.size() > 0) {
    const uint64_t start = packed.begin;
    const uint64_t element = Take(packed, type);
    // A varint of one byte takes up to eight in memory.
    if (Charge(std::max<uint64_t>(packed.begin - start, 2))) visit(element);
  }
}

std::pair<std::string, std::string> WireReader::Entry(const Field& field) {
  std::pair<std::string, std::string> entry;
  Charge(sizeof(entry) / 2);
  Extent message = Message(field);
  for (Field part; Next(message, part);) {
    if (part.number == EntryField::kKey) entry.first = Name(part);
    if (part.number == EntryField::kValue) entry.second = String(part);
  }
  return entry;
}

bool WireReader::Charge(uint64_t bytes) {
  charged_bytes_ += bytes;
  if (charged_bytes_ > limits().header_bytes.value && ok()) {
    status_ = limits().header_bytes.Exceeded(
        charged_bytes_, "the size of the graph without its weights");
  }
  if (charged_bytes_ >= next_check_) {
    next_check_ = charged_bytes_ + kBytesBetweenChecks;
    Require(context_.Check());
  }
  return ok();
}

bool WireReader::Require(const absl::Status& status) {
  status_.Update(status);
  return ok();
}

absl::string_view WireReader::Peek(uint64_t offset, uint64_t length) {
  if (!ok() || length == 0) return "";
  if (offset < window_offset_ ||
      !RangeFits(offset - window_offset_, length, window_.size())) {
    const bool sequential =
        offset >= window_offset_ && offset <= window_offset_ + window_.size();
    const uint64_t wanted = std::clamp<uint64_t>(
        sequential ? 2 * window_.size() : 0, kMinWindowBytes, kMaxWindowBytes);
    buffer_.resize(std::min(std::max(wanted, length), file_->size() - offset));
    window_ = buffer_;
    window_offset_ = offset;
    if (!Require(file_->Read(offset, absl::MakeSpan(buffer_), context_))) {
      return "";
    }
  }
  return window_.substr(offset - window_offset_, length);
}

uint64_t WireReader::Take(Extent& from, WireType type) {
  uint64_t value = 0;
  if (type == WireType::kVarint) {
    const absl::string_view bytes =
        Peek(from.begin, std::min(from.size(), kMaxVarintBytes));
    absl::string_view rest = bytes;
    if (TakeVarint(rest, value)) {
      from.begin += bytes.size() - rest.size();
    } else if (from.size() < kMaxVarintBytes) {
      Overrun(from, from.size() + 1);
    } else {
      Malformed("the number at byte ", from.begin, " has no end");
    }
    return value;
  }
  const uint64_t width = type == WireType::kFixed32 ? 4 : 8;
  if (from.size() < width) Overrun(from, width);
  const absl::string_view bytes = Peek(from.begin, width);
  if (!ok()) return 0;
  std::memcpy(&value, bytes.data(), width);
  from.begin += width;
  return value;
}

void WireReader::Overrun(const Extent& message, uint64_t length) {
  if (message.end < file_->size()) {
    return Malformed("the ", length, " bytes at byte ", message.begin,
                     " pass the end of the message that holds them");
  }
  Require(Error(reason::kFileTruncated, "the file is truncated: ", length,
                " bytes should follow byte ", message.begin, ", but it has ",
                file_->size(), " in all; copy or download it again"));
}

bool WireReader::Expect(const Field& field, WireType type) {
  if (field.type != type) {
    Malformed("field ", field.number, " at byte ", field.extent.begin,
              " is not of the type that ONNX gives it");
  }
  return ok();
}

}  // namespace loadstone::onnx
