#ifndef LOADSTONE_SERVER_HTTP_ROUTE_H_
#define LOADSTONE_SERVER_HTTP_ROUTE_H_

#include <map>
#include <string>

#include "absl/strings/string_view.h"

namespace loadstone::http {

// Decoded names and values, in their order for each name.
using Parameters = std::multimap<std::string, std::string>;

// What a request asks for.
struct Route {
  enum class Kind {
    kUnknown,
    // Our own clients'.
    kGreeting,
    kTensorBytes,
    // The hub's protocol.
    kFile,
    kModelInfo,
    kTree,
    kPathsInfo,
    kRefs,
    // S3's.
    kObject,
    kListObjects,
    kHeadBucket,
  };

  bool is_bucket() const { return kind >= Kind::kObject; }
  // The parameter's first value, or empty.
  std::string Parameter(const std::string& name) const;

  Kind kind = Kind::kUnknown;
  // Decoded. `repository` passes IsRepositoryId(), and `path` is normalised.
  // For kListObjects they come from the prefix, and may be empty.
  std::string repository;
  std::string revision = "main";
  std::string path;
  Parameters query;
};

// kUnknown for all that is not served, which includes a path with ".." in it.
// The hub's /commits and /discussions must stay unknown: if they answer,
// transformers sends the repository's name and the user's token to a public
// conversion service.
Route ParseRoute(absl::string_view method, absl::string_view target);

// Parses a query or a form, such as "a=1&b=x+y".
Parameters ParseParameters(absl::string_view text);

}  // namespace loadstone::http

#endif  // LOADSTONE_SERVER_HTTP_ROUTE_H_
