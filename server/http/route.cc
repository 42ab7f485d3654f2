#include "server/http/route.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "core/io/folder.h"
#include "core/loader/repository.h"
#include "core/remote/http/http.h"

namespace loadstone::http {
namespace {

using Kind = Route::Kind;
using Segments = absl::Span<const std::string>;

bool LooksLikeCommit(absl::string_view text) {
  return text.size() == 40 && absl::c_all_of(text, absl::ascii_isxdigit);
}

// Takes the repository's id, of two segments or else one, off the front of
// `segments`. The id is told by the segment after it, which must pass
// `follows`.
bool TakeRepository(Segments& segments,
                    absl::FunctionRef<bool(absl::string_view)> follows,
                    Route& route) {
  for (const size_t length : {2, 1}) {
    if (segments.size() <= length || !follows(segments[length])) continue;
    const std::string id = absl::StrJoin(segments.first(length), "/");
    if (!IsRepositoryId(id)) return false;
    route.repository = id;
    segments.remove_prefix(length);
    return true;
  }
  return false;
}

// From REVISION[/PATH].
bool TakeRevisionAndPath(Segments segments, Route& route) {
  if (segments.empty() || segments[0].empty()) return false;
  const absl::StatusOr<std::string> path =
      NormalizePath(absl::StrJoin(segments.subspan(1), "/"));
  if (!path.ok()) return false;
  route.revision = segments[0];
  route.path = *path;
  return true;
}

// `segments` follow /api/models/.
Kind ParseApi(absl::string_view method, Segments segments, Route& route) {
  const bool reads = method != "POST";
  if (segments.size() <= 2) {
    route.repository = absl::StrJoin(segments, "/");
    return reads && IsRepositoryId(route.repository) ? Kind::kModelInfo
                                                     : Kind::kUnknown;
  }
  const auto is_call = [](absl::string_view word) {
    return word == "revision" || word == "tree" || word == "paths-info" ||
           word == "refs";
  };
  if (!TakeRepository(segments, is_call, route)) return Kind::kUnknown;
  const std::string& call = segments[0];
  if (reads == (call == "paths-info")) return Kind::kUnknown;
  if (call == "refs")
    return segments.size() == 1 ? Kind::kRefs : Kind::kUnknown;
  if (!TakeRevisionAndPath(segments.subspan(1), route)) return Kind::kUnknown;
  if (call == "tree") return Kind::kTree;
  if (!route.path.empty()) return Kind::kUnknown;
  return reads ? Kind::kModelInfo : Kind::kPathsInfo;
}

// `key` follows /models/.
Kind ParseBucket(absl::string_view method, Segments key, Route& route) {
  if (!key.empty()) {
    return TakeRepository(key, LooksLikeCommit, route) &&
                   TakeRevisionAndPath(key, route)
               ? Kind::kObject
               : Kind::kUnknown;
  }
  if (method == "HEAD") return Kind::kHeadBucket;
  if (route.Parameter("list-type") != "2") return Kind::kUnknown;
  const std::vector<std::string> prefix =
      absl::StrSplit(route.Parameter("prefix"), '/');
  key = prefix;
  if (TakeRepository(key, LooksLikeCommit, route)) {
    route.revision = key[0];
  } else {
    // ORG/NAME/ shows the current commit.
    TakeRepository(
        key, [](absl::string_view next) { return next.empty(); }, route);
  }
  return Kind::kListObjects;
}

Kind ParseSegments(absl::string_view method, Segments segments, Route& route) {
  if (method != "GET" && method != "HEAD" && method != "POST")
    return Kind::kUnknown;
  if (absl::StrJoin(segments, "/") == "loadstone/v1/tensors")
    return method == "POST" ? Kind::kTensorBytes : Kind::kGreeting;
  if (segments.size() > 2 && segments[0] == "api" && segments[1] == "models")
    return ParseApi(method, segments.subspan(2), route);
  if (method == "POST" || segments.empty()) return Kind::kUnknown;
  const auto is_download = [](absl::string_view word) {
    return word == "resolve" || word == "raw";
  };
  if (TakeRepository(segments, is_download, route)) {
    return TakeRevisionAndPath(segments.subspan(1), route) &&
                   !route.path.empty()
               ? Kind::kFile
               : Kind::kUnknown;
  }
  return segments[0] == kBucket
             ? ParseBucket(method, segments.subspan(1), route)
             : Kind::kUnknown;
}

}  // namespace

std::string Route::Parameter(const std::string& name) const {
  const auto found = query.lower_bound(name);
  return found == query.end() || found->first != name ? "" : found->second;
}

Parameters ParseParameters(absl::string_view text) {
  const auto decode = [](absl::string_view part) {
    return UrlDecode(absl::StrReplaceAll(part, {{"+", " "}}));
  };
  Parameters parameters;
  for (const absl::string_view item :
       absl::StrSplit(text, '&', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(item, absl::MaxSplits('=', 1));
    parameters.emplace(decode(parts.first), decode(parts.second));
  }
  return parameters;
}

Route ParseRoute(absl::string_view method, absl::string_view target) {
  std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(target, absl::MaxSplits('?', 1));
  auto& [path, query] = parts;
  // AWS's C library sends the whole URL, as one does to a proxy.
  if (absl::ConsumePrefix(&path, "http://") ||
      absl::ConsumePrefix(&path, "https://"))
    path.remove_prefix(std::min(path.find('/'), path.size()));
  // Split first: a revision such as refs/pr/1 comes with its slashes encoded.
  std::vector<std::string> segments =
      absl::StrSplit(path, '/', absl::SkipEmpty());
  for (std::string& segment : segments) segment = UrlDecode(segment);

  Route route = {.query = ParseParameters(query)};
  route.kind = ParseSegments(method, segments, route);
  return route.kind == Kind::kUnknown ? Route() : route;
}

}  // namespace loadstone::http
