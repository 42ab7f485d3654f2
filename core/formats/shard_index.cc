#include "core/formats/shard_index.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/json.h"
#include "core/io/folder.h"

namespace loadstone {
namespace {

using simdjson::SUCCESS;

constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

absl::Status NotAnIndex(simdjson::dom::object root) {
  // A failed download's message helps; other values may be anyone's secrets.
  std::string_view error;
  const bool is_error = root["error"].get(error) == SUCCESS;
  return Error(
      reason::kNotAModel,
      "the file is JSON, but no shard index: it lacks a 'weight_map' object",
      is_error ? " and reports the error " + Quote(AbslView(error)) : "",
      "; give a weights file or its folder");
}

absl::StatusOr<std::string> ShardPath(simdjson::dom::element value,
                                      const Limits& limits) {
  std::string_view name;
  if (value.get(name) != SUCCESS) return Malformed("its shard is no string");
  RETURN_IF_ERROR(
      limits.name_bytes.Check(name.size(), "the length of its shard's name"));
  // Indexes written on Windows separate folders with backslashes.
  ASSIGN_OR_RETURN(std::string path, NormalizePath(absl::StrReplaceAll(
                                         AbslView(name), {{"\\", "/"}})));
  if (path.empty()) return Malformed("its shard has no name");
  return path;
}

absl::Status ParseWeightMap(simdjson::dom::object weight_map,
                            const Context& context, ShardIndex& index) {
  absl::flat_hash_map<std::string, size_t> positions;
  TensorTally tally(context);
  for (const auto field : weight_map) {
    const absl::string_view name = AbslView(field.key);
    RETURN_IF_ERROR(tally.Add(name));
    const absl::StatusOr<std::string> path =
        ShardPath(field.value, context.limits());
    RETURN_IF_ERROR(InTensor(path.status(), name));
    const auto [shard, is_new] = positions.try_emplace(*path, positions.size());
    if (is_new) index.shards.push_back(*path);
    RETURN_IF_ERROR(
        context.limits().files.Check(positions.size(), "the count of shards"));
    const size_t placed =
        index.shard_of.try_emplace(name, shard->second).first->second;
    if (placed != shard->second) {
      return Malformed("the index has duplicate entries for tensor ",
                       Quote(name), ", in ", Quote(index.shards[placed]),
                       " and in ", Quote(*path));
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool LooksLikeShardIndex(absl::string_view head) {
  return absl::StartsWith(absl::StripLeadingAsciiWhitespace(
                              absl::StripPrefix(head, kByteOrderMark)),
                          "{");
}

absl::StatusOr<ShardIndex> ReadShardIndex(const ByteFile& file,
                                          const Context& context) {
  ASSIGN_OR_RETURN(
      const std::string start,
      file.ReadString(0, std::min(file.size(), kByteOrderMark.size()),
                      context));
  const uint64_t offset = start == kByteOrderMark ? start.size() : 0;
  simdjson::dom::parser parser;
  ASSIGN_OR_RETURN(const simdjson::dom::object root,
                   ReadJsonObject(file, offset, file.size() - offset,
                                  "the shard index", parser, context));
  simdjson::dom::object weight_map;
  if (root["weight_map"].get(weight_map) != SUCCESS) return NotAnIndex(root);
  ShardIndex index;
  RETURN_IF_ERROR(ParseWeightMap(weight_map, context, index));
  if (index.shards.empty()) return Malformed("its weight_map is empty");

  simdjson::dom::element metadata;
  if (root["metadata"].get(metadata) == SUCCESS && metadata.is_object()) {
    RETURN_IF_ERROR(
        ParseJsonMetadata(metadata, context.limits(), index.metadata));
    index.metadata.erase("total_size");
    index.metadata.erase("total_parameters");
  }
  return index;
}

}  // namespace loadstone
