#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_VIEW_OPTIONS_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_VIEW_OPTIONS_H_

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/options/command.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone::cli {

// One of Burn's precision settings.
struct Precision {
  v1::DataType floats;
  v1::DataType integers;
};
absl::StatusOr<Precision> ParsePrecision(const std::string& name);

// `options` and the flags that build `view`, which must outlive the result.
Options WithViewOptions(Options options, v1::View& view);

// `options`, --dim and the like, which set `view.graph()`.
Options WithGraphOptions(Options options, v1::View& view);

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_VIEW_OPTIONS_H_
