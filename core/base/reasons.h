#ifndef LOADSTONE_CORE_BASE_REASONS_H_
#define LOADSTONE_CORE_BASE_REASONS_H_

#include "absl/status/status.h"

namespace loadstone {

// A kind of failure. Callers branch on `name`, so names and their codes never
// change. docs/errors.md explains each.
struct Reason {
  const char* name;
  absl::StatusCode code;
};

namespace reason {

using enum absl::StatusCode;

// The request.
inline constexpr Reason kInvalidRequest{"INVALID_REQUEST", kInvalidArgument};
inline constexpr Reason kInvalidPageToken{"INVALID_PAGE_TOKEN",
                                          kInvalidArgument};
inline constexpr Reason kLimitExceeded{"LIMIT_EXCEEDED", kResourceExhausted};
inline constexpr Reason kCallCancelled{"CALL_CANCELLED", kCancelled};
inline constexpr Reason kDeadlinePassed{"DEADLINE_PASSED", kDeadlineExceeded};
inline constexpr Reason kClientStalled{"CLIENT_STALLED", kUnavailable};
inline constexpr Reason kBadCredentials{"BAD_CREDENTIALS", kUnauthenticated};
inline constexpr Reason kReadOnlyToken{"READ_ONLY_TOKEN", kPermissionDenied};
inline constexpr Reason kLimitedToken{"LIMITED_TOKEN", kPermissionDenied};

// Finding a model.
inline constexpr Reason kInvalidPath{"INVALID_PATH", kInvalidArgument};
inline constexpr Reason kPathOutsideRoots{"PATH_OUTSIDE_ROOTS",
                                          kPermissionDenied};
inline constexpr Reason kModelNotFound{"MODEL_NOT_FOUND", kNotFound};
inline constexpr Reason kModelAmbiguous{"MODEL_AMBIGUOUS", kInvalidArgument};
inline constexpr Reason kModelChanged{"MODEL_CHANGED", kAborted};
inline constexpr Reason kModelGated{"MODEL_GATED", kPermissionDenied};
inline constexpr Reason kSourceNotAllowed{"SOURCE_NOT_ALLOWED",
                                          kPermissionDenied};
inline constexpr Reason kSourceForbidden{"SOURCE_FORBIDDEN", kPermissionDenied};
inline constexpr Reason kSourceUnavailable{"SOURCE_UNAVAILABLE", kUnavailable};

// Its files.
inline constexpr Reason kFileMissing{"FILE_MISSING", kNotFound};
inline constexpr Reason kFileTruncated{"FILE_TRUNCATED", kInvalidArgument};
inline constexpr Reason kFileMalformed{"FILE_MALFORMED", kInvalidArgument};
inline constexpr Reason kNotAModel{"NOT_A_MODEL", kInvalidArgument};
inline constexpr Reason kFormatUnsupported{"FORMAT_UNSUPPORTED",
                                           kInvalidArgument};

// Views and reads.
inline constexpr Reason kKeyNotFound{"KEY_NOT_FOUND", kNotFound};
inline constexpr Reason kInvalidPattern{"INVALID_PATTERN", kInvalidArgument};
inline constexpr Reason kNameCollision{"NAME_COLLISION", kInvalidArgument};
inline constexpr Reason kStepNotApplicable{"STEP_NOT_APPLICABLE",
                                           kInvalidArgument};
inline constexpr Reason kModelDoesNotFit{"MODEL_DOES_NOT_FIT",
                                         kFailedPrecondition};
inline constexpr Reason kTensorNotFound{"TENSOR_NOT_FOUND", kNotFound};
inline constexpr Reason kTensorUnsupported{"TENSOR_UNSUPPORTED",
                                           kFailedPrecondition};
inline constexpr Reason kRangeOutOfBounds{"RANGE_OUT_OF_BOUNDS", kOutOfRange};
inline constexpr Reason kValueOutOfRange{"VALUE_OUT_OF_RANGE", kOutOfRange};
inline constexpr Reason kExportUnsupported{"EXPORT_UNSUPPORTED",
                                           kFailedPrecondition};
inline constexpr Reason kSharingUnavailable{"SHARING_UNAVAILABLE",
                                            kFailedPrecondition};

// Graphs.
inline constexpr Reason kGraphInvalid{"GRAPH_INVALID", kInvalidArgument};
inline constexpr Reason kCodegenUnsupported{"CODEGEN_UNSUPPORTED",
                                            kFailedPrecondition};

// Uploads.
inline constexpr Reason kDigestMismatch{"DIGEST_MISMATCH", kInvalidArgument};
inline constexpr Reason kUploadSizeMismatch{"UPLOAD_SIZE_MISMATCH",
                                            kInvalidArgument};
inline constexpr Reason kUploadOffsetMismatch{"UPLOAD_OFFSET_MISMATCH",
                                              kFailedPrecondition};
inline constexpr Reason kUploadSuperseded{"UPLOAD_SUPERSEDED", kAborted};
inline constexpr Reason kStoreFull{"STORE_FULL", kResourceExhausted};

// The disk cache.
inline constexpr Reason kCacheFull{"CACHE_FULL", kResourceExhausted};
inline constexpr Reason kModelPinned{"MODEL_PINNED", kFailedPrecondition};

// The server.
inline constexpr Reason kOverloaded{"OVERLOADED", kUnavailable};
inline constexpr Reason kDataCorrupted{"DATA_CORRUPTED", kDataLoss};
inline constexpr Reason kInvalidConfiguration{"INVALID_CONFIGURATION",
                                              kFailedPrecondition};
inline constexpr Reason kIoError{"IO_ERROR", kInternal};
inline constexpr Reason kInternalError{"INTERNAL_ERROR", kInternal};

}  // namespace reason
}  // namespace loadstone

#endif  // LOADSTONE_CORE_BASE_REASONS_H_
