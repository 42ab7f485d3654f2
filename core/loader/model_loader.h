#ifndef LOADSTONE_CORE_LOADER_MODEL_LOADER_H_
#define LOADSTONE_CORE_LOADER_MODEL_LOADER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/cache/result_cache.h"
#include "core/formats/reader.h"
#include "core/graph/passes/normalize.h"
#include "core/loader/provenance.h"
#include "core/sources/sources.h"
#include "core/view/tree.h"
#include "core/view/view.h"

namespace loadstone {

// Keeps `value` alive, whatever the cache does.
template <typename T>
struct Loaded : Provenance {
  std::shared_ptr<const T> value;
};

// Goes from a model's name to what a call needs of it, doing each piece of work
// once for as long as the files stay the same. Thread-safe. Calls block.
class ModelLoader {
 public:
  struct Options {
    ResultCache::Size cache_capacity;
    // How much parsing and resolving may run at once; the rest waits.
    int max_parses = 1;
    std::shared_ptr<SpillArea> spill_area;
    std::function<void(const std::string& format, absl::Duration)> on_parsed =
        [](const auto&, auto) {};
  };

  // `sources` must outlive this.
  ModelLoader(const Sources& sources, Options options);

  absl::StatusOr<Loaded<ResolvedView>> LoadView(absl::string_view model,
                                                const v1::View& view,
                                                const Context& context);
  absl::StatusOr<Loaded<Tree>> LoadTree(absl::string_view model,
                                        const v1::View& view,
                                        const Context& context);
  absl::StatusOr<Loaded<std::vector<v1::ConfigEntry>>> LoadConfig(
      absl::string_view model, const std::string& top_level_key,
      const Context& context);
  absl::StatusOr<Loaded<graph::NormalizedModel>> LoadGraph(
      absl::string_view model, const v1::GraphOptions& options,
      const Context& context);

  // Waits for one of the `max_parses` turns at work whose memory grows with a
  // model. It lasts as long as the result. Load nothing while you hold one.
  absl::StatusOr<std::shared_ptr<void>> AcquireParsePermit(
      const Context& context);

  // Lets go of the files of an upload or bundle, so that their disk space can
  // return.
  void Forget(absl::string_view model) { cache_.EvictKeysEndingWith(model); }

  ResultCache& cache() { return cache_; }

 private:
  class Lookup;

  const Sources& sources_;
  const Options options_;
  ResultCache cache_;
  absl::Mutex mutex_;
  int free_turns_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_MODEL_LOADER_H_
