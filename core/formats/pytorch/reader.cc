#include "core/formats/pytorch/reader.h"

#include <string>

#include "core/base/status.h"
#include "core/formats/archive/tar_directory.h"
#include "core/formats/archive/zip_directory.h"
#include "core/formats/common/head.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/unpickler.h"
#include "core/formats/pytorch/config.h"
#include "core/formats/pytorch/container.h"
#include "core/formats/pytorch/members.h"
#include "core/formats/pytorch/tensor_list.h"

namespace loadstone {
namespace {

absl::StatusOr<pytorch::ContainerPtr> OpenContainer(const FilePtr& file,
                                                    const ReadOptions& options,
                                                    pickle::Heap& heap) {
  ASSIGN_OR_RETURN(const std::string head, ReadHead(*file, heap.context()));
  if (LooksLikeZip(head))
    return pytorch::OpenZip(file, options.spill_area, heap);
  if (pytorch::LooksLikeLegacyStream(head)) {
    return pytorch::OpenLegacyStream(WholeFile(file), heap);
  }
  if (pickle::LooksLikePickle(head)) return pytorch::OpenBarePickle(file, heap);
  return pytorch::OpenTar(file, heap);
}

template <typename Result>
Result Read(const FilePtr& file, const ReadOptions& options,
            uint64_t& pickle_work, const Context& context,
            Result (*list)(pytorch::MemberTree&, absl::string_view)) {
  pickle::Heap heap(context, pickle_work, options.spill_area.get());
  ASSIGN_OR_RETURN(const pytorch::ContainerPtr container,
                   OpenContainer(file, options, heap));
  pytorch::MemberTree tree(*container, heap);
  return list(tree, options.top_level_key);
}

}  // namespace

bool LooksLikePytorch(absl::string_view head) {
  return LooksLikeZip(head) || pytorch::LooksLikeLegacyStream(head) ||
         pickle::LooksLikePickle(head) || LooksLikeTar(head);
}

absl::StatusOr<Checkpoint> ReadPytorch(const FilePtr& file,
                                       const ReadOptions& options,
                                       uint64_t& pickle_work,
                                       const Context& context) {
  return Read(file, options, pickle_work, context, pytorch::ListTensors);
}

absl::StatusOr<Config> ReadPytorchConfig(const FilePtr& file,
                                         const ReadOptions& options,
                                         uint64_t& pickle_work,
                                         const Context& context) {
  // No value outlives the call, so none is worth spilling.
  return Read(file, {options.top_level_key}, pickle_work, context,
              pytorch::ListValues);
}

}  // namespace loadstone
