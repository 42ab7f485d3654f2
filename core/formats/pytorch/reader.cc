#include "core/formats/pytorch/reader.h"

#include <memory>
#include <string>
#include <utility>

#include "core/base/status.h"
#include "core/formats/archive/tar_directory.h"
#include "core/formats/archive/zip_directory.h"
#include "core/formats/common/foreign_files.h"
#include "core/formats/common/head.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/unpickler.h"
#include "core/formats/pytorch/config.h"
#include "core/formats/pytorch/container.h"
#include "core/formats/pytorch/members.h"
#include "core/formats/pytorch/numpy.h"
#include "core/formats/pytorch/tensor_list.h"
#include "core/formats/pytorch/wrappers.h"

namespace loadstone {
namespace {

// Calls `unwrap` on each recorded call that the pickle itself has.
template <typename Unwrap>
absl::Status UnwrapInstances(pickle::Heap& heap, Unwrap unwrap) {
  for (size_t id = 0, count = heap.objects().size(); id < count; ++id) {
    pickle::Object& object = heap.object(id);
    if (object.kind == pickle::Object::kInstance) {
      RETURN_IF_ERROR(unwrap(object, heap));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<pytorch::ContainerPtr> OpenUnwrapped(const FilePtr& file,
                                                    const ReadOptions& options,
                                                    pickle::Heap& heap) {
  ASSIGN_OR_RETURN(pytorch::ContainerPtr container,
                   pytorch::OpenContainer(file, options.spill_area, heap));
  RETURN_IF_ERROR(UnwrapInstances(heap, pytorch::UnwrapModule));
  RETURN_IF_ERROR(UnwrapInstances(heap, pytorch::UnwrapTensorDict));
  if (options.numpy_arrays) {
    RETURN_IF_ERROR(UnwrapInstances(heap, pytorch::UnwrapObjectArray));
  }
  return container;
}

}  // namespace

absl::StatusOr<pytorch::ContainerPtr> pytorch::OpenContainer(
    const FilePtr& file, std::shared_ptr<SpillArea> spill_area,
    pickle::Heap& heap) {
  ASSIGN_OR_RETURN(const std::string head, ReadHead(*file, heap.context()));
  if (LooksLikeZip(head)) return OpenZip(file, std::move(spill_area), heap);
  if (LooksLikeLegacyStream(head)) {
    return OpenLegacyStream(WholeFile(file), heap);
  }
  if (pickle::LooksLikePickle(head)) return OpenBarePickle(file, heap);
  if (LooksLikeTar(head)) return OpenTar(file, heap);
  RETURN_IF_ERROR(CheckNotForeign(head));
  return UnknownFormat(head);
}

bool LooksLikePytorch(absl::string_view head) {
  return LooksLikeZip(head) || pytorch::LooksLikeLegacyStream(head) ||
         pickle::LooksLikePickle(head) || LooksLikeTar(head);
}

absl::StatusOr<Checkpoint> ReadPytorch(const FilePtr& file,
                                       const ReadOptions& options,
                                       uint64_t& pickle_work,
                                       const Context& context) {
  pickle::Heap heap(context, pickle_work, options.spill_area.get());
  ASSIGN_OR_RETURN(const pytorch::ContainerPtr container,
                   OpenUnwrapped(file, options, heap));
  pytorch::MemberTree tree(*container, heap);
  return pytorch::ListTensors(tree, options);
}

absl::StatusOr<Config> ReadPytorchConfig(const FilePtr& file,
                                         const ReadOptions& options,
                                         uint64_t& pickle_work,
                                         const Context& context) {
  // No value outlives the call, so none is worth spilling.
  pickle::Heap heap(context, pickle_work, nullptr);
  ASSIGN_OR_RETURN(
      const pytorch::ContainerPtr container,
      OpenUnwrapped(file, {.numpy_arrays = options.numpy_arrays}, heap));
  RETURN_IF_ERROR(UnwrapInstances(heap, pytorch::UnwrapOmegaConf));
  pytorch::MemberTree tree(*container, heap);
  return pytorch::ListValues(tree, options.top_level_key);
}

}  // namespace loadstone
