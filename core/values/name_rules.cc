#include "core/values/name_rules.h"

#include <map>
#include <numeric>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace loadstone::values {
namespace {

constexpr size_t kMostWildcards = 4;

// The replacement that gives `new_name` after PatternOf(name, wildcards). Each
// index of `new_name` that equals the next captured one refers to its group.
std::string ReplacementOf(absl::string_view new_name, absl::string_view name,
                          size_t wildcards) {
  std::vector<absl::string_view> captured;
  for (const absl::string_view segment : absl::StrSplit(name, '.')) {
    if (IsNumber(segment) && captured.size() < wildcards) {
      captured.push_back(segment);
    }
  }
  std::vector<std::string> segments = absl::StrSplit(new_name, '.');
  size_t next = 0;
  for (std::string& segment : segments) {
    if (next < captured.size() && segment == captured[next]) {
      segment = absl::StrCat("${", ++next, "}");
    } else {
      segment = absl::StrReplaceAll(segment, {{"$", "$$"}});
    }
  }
  return absl::StrJoin(segments, ".");
}

PatternRule WithWildcards(const NameRule& rule, size_t wildcards) {
  PatternRule general = {PatternOf(rule.name, wildcards), {}, rule.step};
  for (const std::string& new_name : rule.new_names) {
    general.replacements.push_back(
        ReplacementOf(new_name, rule.name, wildcards));
  }
  return general;
}

}  // namespace

bool IsNumber(absl::string_view segment) {
  return !segment.empty() && absl::c_all_of(segment, absl::ascii_isdigit);
}

std::string PatternOf(absl::string_view name, size_t wildcards) {
  std::string pattern;
  absl::string_view separator;
  for (const absl::string_view segment : absl::StrSplit(name, '.')) {
    absl::StrAppend(&pattern, std::exchange(separator, "\\."));
    if (wildcards > 0 && IsNumber(segment)) {
      --wildcards;
      pattern += "([0-9]+)";
      continue;
    }
    for (const char c : segment) {
      if (absl::StrContains("\\+*?()|[]{}^$", c)) pattern += '\\';
      pattern += c;
    }
  }
  return pattern;
}

std::vector<PatternRule> Generalize(const std::vector<NameRule>& rules,
                                    const std::vector<std::string>& all_names) {
  // By the position of the first rule that each replaces.
  std::map<size_t, PatternRule> merged;
  std::vector<size_t> pending(rules.size());
  std::iota(pending.begin(), pending.end(), 0);
  // A later index may be no layer's but a place in a sequence, as when `mlp.0`
  // becomes `fc1` and `mlp.2` becomes `fc2`. So fewer wildcards are tried next.
  for (size_t wildcards = kMostWildcards; wildcards > 0 && !pending.empty();
       --wildcards) {
    absl::flat_hash_map<std::string, size_t> match_counts;
    for (const std::string& name : all_names) {
      ++match_counts[PatternOf(name, wildcards)];
    }
    using Key = std::tuple<std::string, std::vector<std::string>, std::string>;
    std::map<Key, std::vector<size_t>> groups;
    for (const size_t i : std::exchange(pending, {})) {
      const PatternRule rule = WithWildcards(rules[i], wildcards);
      groups[{rule.pattern, rule.replacements, rule.step.SerializeAsString()}]
          .push_back(i);
    }
    for (const auto& [key, members] : groups) {
      if (members.size() > 1 &&
          members.size() == match_counts[std::get<0>(key)]) {
        merged[*absl::c_min_element(members)] =
            WithWildcards(rules[members[0]], wildcards);
      } else {
        pending.insert(pending.end(), members.begin(), members.end());
      }
    }
  }
  for (const size_t i : pending) merged[i] = WithWildcards(rules[i], 0);

  std::vector<PatternRule> result;
  result.reserve(merged.size());
  for (auto& [position, rule] : merged) result.push_back(std::move(rule));
  return result;
}

}  // namespace loadstone::values
