#include "core/codegen/burn/structure/grouping.h"

#include <cstddef>
#include <functional>
#include <optional>
#include <queue>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "core/base/status.h"

namespace loadstone::burn {

namespace {

// Steps are named by their places, and a group by its first step's.
class Grouper {
 public:
  Grouper(Assembly& assembly, ScopeId scope, std::vector<Step>& steps,
          std::vector<bool>& is_module)
      : assembly_(assembly),
        scope_(scope),
        steps_(steps),
        is_module_(is_module) {
    for (size_t i = 0; i < steps.size(); ++i) {
      for (const std::string& name : steps[i].statement.names) {
        binders_[name] = i;
      }
    }
  }

  // Nothing if it had to strike some scopes, and must be called again.
  std::optional<std::vector<StepGroup>> Run() {
    submodules_.clear();
    for (const Step& step : steps_) {
      submodules_.push_back(SubmoduleOf(step.scope));
    }
    HoistSharedValues();
    members_.assign(steps_.size(), {});
    absl::flat_hash_map<ScopeId, size_t> first_steps;
    std::vector<size_t> groups;
    for (size_t i = 0; i < steps_.size(); ++i) {
      groups.push_back(
          submodules_[i]
              ? first_steps.try_emplace(*submodules_[i], i).first->second
              : i);
      members_[groups[i]].push_back(i);
    }
    const std::optional<std::vector<size_t>> order = Schedule(groups);
    if (!order) return std::nullopt;
    std::vector<StepGroup> result;
    for (const size_t group : *order) {
      result.push_back({submodules_[group]});
      for (const size_t i : members_[group]) {
        result.back().steps.push_back(std::move(steps_[i]));
      }
    }
    return result;
  }

 private:
  std::optional<ScopeId> SubmoduleOf(ScopeId inner) const {
    if (assembly_.scopes.CommonAncestor(scope_, inner) != scope_) {
      return std::nullopt;
    }
    for (const ScopeId each : assembly_.scopes.Path(scope_, inner)) {
      if (is_module_[each]) return each;
    }
    return std::nullopt;
  }

  // The step that binds `name`, if that is in the same submodule as `reader`.
  std::optional<size_t> BinderBeside(size_t reader,
                                     absl::string_view name) const {
    const auto found = binders_.find(name);
    if (found == binders_.end() ||
        submodules_[found->second] != submodules_[reader]) {
      return std::nullopt;
    }
    return found->second;
  }

  void HoistSharedValues() {
    std::vector<bool> needs_weights(steps_.size());
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (!submodules_[i]) continue;
      needs_weights[i] =
          absl::c_any_of(steps_[i].reads, [&](const std::string& name) {
            if (const auto binder = BinderBeside(i, name)) {
              return static_cast<bool>(needs_weights[*binder]);
            }
            const auto place = assembly_.places.find(name);
            return place != assembly_.places.end() &&
                   SubmoduleOf(place->second.owner) == submodules_[i];
          });
    }
    // Going backwards, a step's readers are settled before the step is.
    absl::flat_hash_map<absl::string_view, int> readers_beside;
    for (size_t i = steps_.size(); i-- > 0;) {
      if (!submodules_[i]) continue;
      const auto is_shared = [&](const std::string& name) {
        return assembly_.readers(name) > readers_beside[name];
      };
      if (!needs_weights[i] &&
          absl::c_any_of(steps_[i].statement.names, is_shared)) {
        submodules_[i].reset();
        steps_[i].scope = scope_;
        continue;
      }
      for (const std::string& name : steps_[i].reads) {
        if (BinderBeside(i, name)) ++readers_beside[name];
      }
    }
  }

  // Of the groups that can run, takes the one that stood first. Only a group
  // with gaps can be in a cycle, so if there is one, those that are left go.
  std::optional<std::vector<size_t>> Schedule(
      const std::vector<size_t>& groups) {
    std::vector<std::vector<size_t>> followers(steps_.size());
    std::vector<size_t> waits(steps_.size());
    for (size_t i = 0; i < steps_.size(); ++i) {
      for (const std::string& name : steps_[i].reads) {
        const auto binder = binders_.find(name);
        if (binder == binders_.end() || groups[binder->second] == groups[i]) {
          continue;
        }
        followers[groups[binder->second]].push_back(groups[i]);
        ++waits[groups[i]];
      }
    }
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (groups[i] == i && waits[i] == 0) ready.push(i);
    }
    std::vector<size_t> order;
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const size_t follower : followers[order.back()]) {
        if (--waits[follower] == 0) ready.push(follower);
      }
    }
    bool is_whole = true;
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (waits[i] == 0) continue;
      is_whole = false;
      if (members_[i].back() - i >= members_[i].size()) {
        is_module_[*submodules_[i]] = false;
        assembly_.is_opened[*submodules_[i]] = true;
      }
    }
    return is_whole ? std::optional(std::move(order)) : std::nullopt;
  }

  Assembly& assembly_;
  const ScopeId scope_;
  std::vector<Step>& steps_;
  std::vector<bool>& is_module_;
  absl::flat_hash_map<std::string, size_t> binders_;
  // By step.
  std::vector<std::optional<ScopeId>> submodules_;
  // By group.
  std::vector<std::vector<size_t>> members_;
};

}  // namespace

absl::StatusOr<std::vector<StepGroup>> GroupByScope(
    Assembly& assembly, ScopeId scope, std::vector<Step> steps,
    std::vector<bool>& is_module, const Context& context) {
  Grouper grouper(assembly, scope, steps, is_module);
  // Each round goes a scope deeper, and their depth is bounded.
  while (true) {
    RETURN_IF_ERROR(context.Check());
    if (auto groups = grouper.Run()) return *std::move(groups);
  }
}

}  // namespace loadstone::burn
