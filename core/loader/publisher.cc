#include "core/loader/publisher.h"

#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/sources/published_source.h"
#include "core/store/layout.h"

namespace loadstone {
namespace {

// Every call on the name reads the view from the store.
constexpr Limit kPublishedViewBytes = {"max-published-view-bytes", kMiB};

absl::Status CheckPublishable(const Caller& caller, const std::string& name) {
  if (IsPublishableName(name)) return caller.prefixes.Check(name);
  return Error(reason::kInvalidRequest, Quote(name),
               " cannot be a published name; write ORG/NAME, each part of up "
               "to 96 letters, digits, '_', '-' and '.', with '-' and '.' "
               "neither doubled nor at an end, and no '.git' at the end");
}

absl::Status CycleThrough(const std::string& name) {
  return Error(reason::kInvalidRequest, Quote(name),
               " would stand for itself, in a cycle; publish its source with "
               "the whole view, or use another name");
}

absl::Status CheckChain(const std::string& name, const Source& source) {
  if (!source.published) return absl::OkStatus();
  const std::vector<std::string>& chain = source.published->names;
  if (absl::c_linear_search(chain, name)) return CycleThrough(name);
  return Limit{"max-published-chain", kMaxPublishedChain}.Check(
      chain.size() + 1, "the length of the chain of published names");
}

// The name may be in use as an adapter, which it is about to cease being.
absl::Status CheckAdapters(const std::string& name,
                           const AdapterSources& adapters) {
  for (const auto& [given, adapter] : adapters) {
    if (adapter->published &&
        absl::c_linear_search(adapter->published->names, name))
      return CycleThrough(name);
  }
  return absl::OkStatus();
}

// Reads `view` as its readers will, and notes its size and warnings.
absl::Status TryOut(Lookup& lookup, const Source& source, const v1::View& view,
                    const FolderOptions& folders, const Context& context,
                    Publisher::Published& result) {
  if (const auto tensors = lookup.View(source, view, context); tensors.ok()) {
    result.publication.size_bytes = tensors->value->total_bytes();
    result.warnings = tensors->value->warnings();
    RETURN_IF_ERROR(tensors->value->CheckFits());
    return tensors->value->CheckAnyListed();
  }
  // A pipeline may have weights in its subfolders alone. Any other model fails
  // here as it did above.
  ASSIGN_OR_RETURN(const auto folder,
                   LoadViewFolder(lookup, source, view, folders, context));
  for (const OutputFile& file : folder.value->files())
    result.publication.size_bytes += file.size_bytes();
  result.warnings = folder.value->warnings();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Publisher::Published> Publisher::Publish(
    const Caller& caller, const std::string& name, const std::string& model,
    const v1::View& view, const Context& context) const {
  RETURN_IF_ERROR(CheckPublishable(caller, name));
  RETURN_IF_ERROR(
      kPublishedViewBytes.Check(view.ByteSizeLong(), "the size of the view"));
  absl::Status in_roots = FindInRoots(services_.sources, caller, name, context);
  if (in_roots.ok()) return NameClash(name);
  if (!HasReason(in_roots, reason::kModelNotFound)) return in_roots;
  if (NormalizePath(model).value_or("") == name) return CycleThrough(name);

  Published result = {{.name = name,
                       .model = model,
                       .view = CanonicalBytes(view),
                       .publisher = caller,
                       .time = absl::Now()}};
  Lookup lookup(services_, caller);
  ASSIGN_OR_RETURN(const Source* source, lookup.Resolve(model, context));
  RETURN_IF_ERROR(CheckChain(name, *source));
  ASSIGN_OR_RETURN(const AdapterSources adapters,
                   lookup.ResolveAdapters(view, context));
  RETURN_IF_ERROR(CheckAdapters(name, adapters));
  if (source->published) {
    for (const AdapterSources& below : source->published->adapters)
      RETURN_IF_ERROR(CheckAdapters(name, below));
  }
  for (const auto& [adapter, resolved] : adapters) {
    if (layout::HasStoreScheme(adapter))
      result.publication.adapter_refs[adapter] = "";
  }
  RETURN_IF_ERROR(TryOut(lookup, *source, view, folders_, context, result));
  ForgetKeptFiles(name, context);
  RETURN_IF_ERROR(
      services_.sources.store().Publish(result.publication, context));
  return result;
}

absl::StatusOr<Publication> Publisher::Show(const Caller& caller,
                                            const std::string& name,
                                            const Context& context) const {
  RETURN_IF_ERROR(CheckPublishable(caller, name));
  ASSIGN_OR_RETURN(PublishedNames::Found found, names().Find(name, context));
  if (found.state != NameState::kPublished)
    return NotPublished(name, found.state);
  if (MayInspect(caller, found.publication))
    return std::move(found.publication);
  return Publication{.name = name,
                     .time = found.publication.time,
                     .size_bytes = found.publication.size_bytes};
}

absl::Status Publisher::Unpublish(const Caller& caller, const std::string& name,
                                  const Context& context) const {
  RETURN_IF_ERROR(CheckPublishable(caller, name));
  ForgetKeptFiles(name, context);
  return names().Remove(name, context);
}

void Publisher::ForgetKeptFiles(const std::string& name,
                                const Context& context) const {
  const auto found = names().Find(name, context);
  if (!found.ok()) return;
  const Publication& publication = found->publication;
  const auto forget = [&](const std::string& model) {
    const auto kept = layout::Name::ParseWithPath(model);
    if (!kept.ok()) return;
    services_.cache.EvictSource(
        layout::FolderId(kept->model(), publication.publisher.owner()));
  };
  if (!publication.ref.empty()) forget(publication.model);
  for (const auto& [adapter, ref] : publication.adapter_refs) forget(adapter);
}

}  // namespace loadstone
