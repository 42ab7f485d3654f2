#ifndef LOADSTONE_TESTS_BENCH_VIEW_JSON_H_
#define LOADSTONE_TESTS_BENCH_VIEW_JSON_H_

#include <string>

#include "absl/status/statusor.h"
#include "google/protobuf/util/json_util.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone::bench {

inline absl::StatusOr<v1::View> ParseView(const std::string& json) {
  v1::View view;
  const auto status = google::protobuf::util::JsonStringToMessage(json, &view);
  if (!status.ok()) return absl::InvalidArgumentError(status.ToString());
  return view;
}

}  // namespace loadstone::bench

#endif  // LOADSTONE_TESTS_BENCH_VIEW_JSON_H_
