#ifndef LOADSTONE_CLIENT_CLI_OPTIONS_VIEW_PARAMETERS_H_
#define LOADSTONE_CLIENT_CLI_OPTIONS_VIEW_PARAMETERS_H_

#include <map>
#include <set>
#include <string>

#include "absl/status/statusor.h"

namespace loadstone::cli {

// The values that --set gives to the parameters of view files; see
// docs/views.md. client/python/src/loadstone/_parameters.py has the same rules.
class ViewParameters {
 public:
  // Takes NAME=VALUE. A later value replaces an earlier one.
  absl::Status Set(const std::string& assignment);

  // Returns `json`, a view file as strict JSON, without its "parameters" and
  // with their values in place of each {{NAME}} in a string. A file that
  // declares none is returned as it is.
  absl::StatusOr<std::string> Expand(const std::string& json);

  // Fails if a name was set that no expanded file declares.
  absl::Status CheckAllDeclared() const;

 private:
  std::map<std::string, std::string> values_;
  std::set<std::string> declared_;
};

}  // namespace loadstone::cli

#endif  // LOADSTONE_CLIENT_CLI_OPTIONS_VIEW_PARAMETERS_H_
