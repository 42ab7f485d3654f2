#include "core/base/status.h"

#include <cerrno>
#include <string>
#include <system_error>

#include "absl/strings/cord.h"
#include "core/base/descriptor_shortage.h"

namespace loadstone {
namespace {

constexpr char kReasonPayload[] = "loadstone/reason";

}  // namespace

absl::Status Error(const Reason& reason, absl::string_view message) {
  absl::Status status(reason.code, message);
  status.SetPayload(kReasonPayload, absl::Cord(reason.name));
  return status;
}

absl::Status SystemError(int error_number, absl::string_view action) {
  const std::string failure =
      absl::StrCat("could not ", action, ": ",
                   std::generic_category().message(error_number));
  switch (error_number) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return Error(reason::kStoreFull, failure,
                   "; free some disk space and try again");
    case EMFILE:
    case ENFILE: {
      absl::Status status =
          Error(reason::kOverloaded, failure, "; try again later");
      status.SetPayload(kDescriptorShortagePayload, absl::Cord());
      return status;
    }
    case ENOMEM:
      return Error(reason::kOverloaded, failure, "; try again later");
    default:
      return Error(reason::kIoError, failure);
  }
}

absl::Status Annotate(const absl::Status& status, absl::string_view context) {
  if (status.ok()) return status;
  absl::Status annotated(status.code(),
                         absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload([&](absl::string_view type, const absl::Cord& value) {
    annotated.SetPayload(type, value);
  });
  return annotated;
}

std::string ReasonOf(const absl::Status& status) {
  return std::string(status.GetPayload(kReasonPayload).value_or(absl::Cord()));
}

bool HasReason(const absl::Status& status, const Reason& reason) {
  return ReasonOf(status) == reason.name;
}

}  // namespace loadstone
