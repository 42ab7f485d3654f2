#include "core/codegen/burn/structure/ordering.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace loadstone::burn {

namespace {

// How a step depends on others, which are named by their places.
struct Links {
  // Those that give its operands and are yet to be visited, last operand first.
  std::vector<size_t> sources;
  // The length of the longest chain that leads to it.
  size_t depth = 0;
  bool is_read = false;
  bool is_visited = false;
};

std::vector<Links> Link(const std::vector<Step>& steps) {
  std::vector<Links> links(steps.size());
  absl::flat_hash_map<absl::string_view, size_t> binders;
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const std::string& name : steps[i].reads) {
      const auto binder = binders.find(name);
      if (binder == binders.end()) continue;
      Links& source = links[binder->second];
      source.is_read = true;
      links[i].depth = std::max(links[i].depth, source.depth + 1);
      links[i].sources.push_back(binder->second);
    }
    absl::c_reverse(links[i].sources);
    for (const std::string& name : steps[i].statement.names) binders[name] = i;
  }
  return links;
}

}  // namespace

std::vector<Step> InOrderOfUse(std::vector<Step> steps) {
  std::vector<Links> links = Link(steps);
  // A stack, which starts with the steps that none reads, shallowest on top.
  std::vector<size_t> pending;
  for (size_t i = steps.size(); i-- > 0;) {
    if (!links[i].is_read) pending.push_back(i);
  }
  absl::c_stable_sort(pending, [&](size_t a, size_t b) {
    return links[a].depth > links[b].depth;
  });
  std::vector<Step> ordered;
  ordered.reserve(steps.size());
  while (!pending.empty()) {
    std::vector<size_t>& sources = links[pending.back()].sources;
    if (sources.empty()) {
      ordered.push_back(std::move(steps[pending.back()]));
      pending.pop_back();
      continue;
    }
    const size_t source = sources.back();
    sources.pop_back();
    if (!std::exchange(links[source].is_visited, true)) {
      pending.push_back(source);
    }
  }
  return ordered;
}

}  // namespace loadstone::burn
