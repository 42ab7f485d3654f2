#include "client/cpp/errors.h"

#include <cerrno>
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

// The values of one string or message field. Going by field number spares the
// library google.rpc's classes, which a program may have from elsewhere.
std::vector<std::string> Fields(const std::string& message, int number) {
  std::vector<std::string> values;
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(message)) return values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      values.emplace_back(field.length_delimited());
    }
  }
  return values;
}

std::string Field(const std::string& message, int number) {
  const std::vector<std::string> values = Fields(message, number);
  return values.empty() ? "" : values.back();
}

std::string ReasonIn(const std::string& rpc_status) {
  constexpr int kStatusDetails = 3;
  constexpr int kAnyTypeUrl = 1;
  constexpr int kAnyValue = 2;
  constexpr int kInfoReason = 1;
  constexpr int kInfoDomain = 2;
  for (const std::string& any : Fields(rpc_status, kStatusDetails)) {
    const std::string info = Field(any, kAnyValue);
    if (absl::EndsWith(Field(any, kAnyTypeUrl), "/google.rpc.ErrorInfo") &&
        Field(info, kInfoDomain) == "loadstone") {
      return Field(info, kInfoReason);
    }
  }
  return "";
}

}  // namespace

std::string ErrorReason(const absl::Status& status) { return ReasonOf(status); }

absl::Status FromGrpc(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  const std::string name = ReasonIn(status.error_details());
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
  const std::string name = ReasonIn(serialized);
  google::protobuf::UnknownFieldSet fields;
  if (name.empty() || !fields.ParseFromString(serialized))
    return absl::OkStatus();
  auto code = absl::StatusCode::kUnknown;
  for (int i = 0; i < fields.field_count(); ++i) {
    const google::protobuf::UnknownField& field = fields.field(i);
    if (field.number() == kStatusCode &&
        field.type() == google::protobuf::UnknownField::TYPE_VARINT) {
      code = static_cast<absl::StatusCode>(field.varint());
    }
  }
  return Error(Reason{name.c_str(), code}, Field(serialized, kStatusMessage));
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
