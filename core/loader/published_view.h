#ifndef LOADSTONE_CORE_LOADER_PUBLISHED_VIEW_H_
#define LOADSTONE_CORE_LOADER_PUBLISHED_VIEW_H_

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/store/publication.h"
#include "core/tensor/named_tensor.h"
#include "core/view/view.h"
#include "loadstone/v1/view.pb.h"

namespace loadstone {

// The views between a stored model and the reader of a published name. The
// first reads the model. Each of the others has steps alone, and starts from
// nothing but the result of the one before. Never empty.
using ViewStack = std::vector<v1::View>;

// INVALID_CONFIGURATION if a later release wrote fields that this one lacks.
absl::StatusOr<v1::View> ParsePublishedView(const Publication& publication);

// The views of a chain of names, as FollowName() gives it. `authors` gets the
// publication that each view comes from.
absl::StatusOr<ViewStack> StackPublishedViews(
    absl::Span<const Publication> chain,
    std::vector<const Publication*>& authors);

// The models that the view's steps merge. A step that names none fails later.
std::set<std::string> AdapterNames(const v1::View& view);

// Applies the fields of a reader's view, other than its steps, to the views of
// the published `name`. They choose what is read from the source, so they give
// INVALID_REQUEST. Only if `stack` ShowsWholeFile() may the reader choose a
// top-level key or graph options.
absl::Status ApplyReaderChoices(const v1::View& reader, absl::string_view name,
                                ViewStack& stack);

// Whether the views hide nothing of the model's file.
bool ShowsWholeFile(const ViewStack& stack);
// Whether they hide nothing of what lies under their top-level key.
bool ShowsWholeKey(const ViewStack& stack);

// `view` as if a file held just its tensors and metadata: without the stored
// names, warnings and fit report, which tell of what the view left out.
std::shared_ptr<const Checkpoint> WithoutHistory(const ResolvedView& view);

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_PUBLISHED_VIEW_H_
