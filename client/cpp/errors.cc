#include "client/cpp/errors.h"

#include <cerrno>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "google/protobuf/unknown_field_set.h"
#include "loadstone/client.h"

namespace loadstone::client {
namespace {

using ::google::protobuf::UnknownField;

// A message read by field number. That spares the library google.rpc's
// generated classes, which would clash with a program's own copy of them.
class RawMessage {
 public:
  // Malformed bytes give a message without fields.
  explicit RawMessage(const std::string& bytes) {
    if (!fields_.ParseFromString(bytes)) fields_.Clear();
  }

  // The values of a repeated string, bytes or message field.
  std::vector<std::string> Strings(int number) const {
    std::vector<std::string> values;
    for (int i = 0; i < fields_.field_count(); ++i) {
      const UnknownField& field = fields_.field(i);
      if (field.number() == number &&
          field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
        values.emplace_back(field.length_delimited());
      }
    }
    return values;
  }

  std::string String(int number) const {
    const std::vector<std::string> values = Strings(number);
    return values.empty() ? "" : values.back();
  }

  uint64_t Integer(int number) const {
    uint64_t value = 0;
    for (int i = 0; i < fields_.field_count(); ++i) {
      const UnknownField& field = fields_.field(i);
      if (field.number() == number &&
          field.type() == UnknownField::TYPE_VARINT) {
        value = field.varint();
      }
    }
    return value;
  }

 private:
  google::protobuf::UnknownFieldSet fields_;
};

// The reason in a google.rpc.Status's ErrorInfo, or empty.
std::string ReasonIn(const RawMessage& rpc_status) {
  constexpr int kStatusDetails = 3;
  constexpr int kAnyTypeUrl = 1;
  constexpr int kAnyValue = 2;
  constexpr int kInfoReason = 1;
  constexpr int kInfoDomain = 2;
  for (const std::string& detail : rpc_status.Strings(kStatusDetails)) {
    const RawMessage any(detail);
    if (!absl::EndsWith(any.String(kAnyTypeUrl), "/google.rpc.ErrorInfo"))
      continue;
    const RawMessage info(any.String(kAnyValue));
    if (info.String(kInfoDomain) == "loadstone")
      return info.String(kInfoReason);
  }
  return "";
}

}  // namespace

std::string ErrorReason(const absl::Status& status) { return ReasonOf(status); }

absl::Status FromGrpc(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const std::string name = ReasonIn(RawMessage(status.error_details()));
  if (name.empty() && code == absl::StatusCode::kUnimplemented) {
    return absl::UnimplementedError(
        "the server lacks this call; check that it is Loadstone, and upgrade "
        "it if it is older than this client");
  }
  if (name.empty()) return absl::Status(code, status.error_message());
  return Error(Reason{name.c_str(), code}, status.error_message());
}

absl::Status FromRpcStatus(const std::string& serialized) {
  constexpr int kStatusCode = 1;
  constexpr int kStatusMessage = 2;
  constexpr uint64_t kLastCode = grpc::StatusCode::UNAUTHENTICATED;
  const RawMessage status(serialized);
  const std::string name = ReasonIn(status);
  if (name.empty()) return absl::OkStatus();
  const uint64_t number = status.Integer(kStatusCode);
  const auto code = number == 0 || number > kLastCode
                        ? absl::StatusCode::kUnknown
                        : static_cast<absl::StatusCode>(number);
  return Error(Reason{name.c_str(), code}, status.String(kStatusMessage));
}

absl::Status BadAnswer(absl::string_view what) {
  return Error(reason::kDataCorrupted, "the server's answer is damaged: ", what,
               "; check the network and any proxy on the way");
}

absl::Status FileError(int error_number, absl::string_view verb,
                       absl::string_view path) {
  absl::Status failure =
      SystemError(error_number, absl::StrCat(verb, " ", Quote(path)));
  if (error_number != ENOENT) return failure;
  return Error(reason::kFileMissing, failure.message());
}

absl::Status CheckAlive(const CallOptions& call) {
  if (call.stop.stop_requested()) {
    return Error(reason::kCallCancelled, "the call was cancelled");
  }
  if (absl::Now() >= call.deadline) {
    return Error(reason::kDeadlinePassed,
                 "the deadline passed; allow the call more time");
  }
  return absl::OkStatus();
}

}  // namespace loadstone::client
