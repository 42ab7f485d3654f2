#ifndef LOADSTONE_CORE_FORMATS_PYTORCH_CONTAINER_H_
#define LOADSTONE_CORE_FORMATS_PYTORCH_CONTAINER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/common/file_range.h"
#include "core/formats/common/left_out.h"
#include "core/formats/common/spill_area.h"
#include "core/formats/pickle/heap.h"
#include "core/formats/pickle/value.h"
#include "core/formats/pytorch/script_modules.h"
#include "core/formats/pytorch/storage.h"
#include "core/io/byte_file.h"

namespace loadstone::pytorch {

// A tensor that a container describes outside its pickle.
struct PersistentTensor {
  Storage storage;
  StorageRegion region;
};

// One of the wrappings that torch has put around a pickle. It resolves the
// pickle's persistent ids. It must not outlive the heap that it was opened
// with; the storages that it gives may.
class Container {
 public:
  virtual ~Container() = default;

  virtual absl::string_view format() const = 0;
  // The object that was saved.
  virtual pickle::Value root() const = 0;
  virtual std::vector<std::string> warnings() const { return {}; }
  // What the file holds that its pickle does not lead to. Ask after the last
  // FindStorage().
  virtual std::vector<LeftOut> DataOutsidePickle() const { return {}; }

  // The same id gives the same ByteFile, so that tied tensors compare equal.
  virtual absl::StatusOr<Storage> FindStorage(pickle::Value id) = 0;
  // Null unless the id stands for a whole tensor.
  virtual const PersistentTensor* FindTensor(pickle::Value /*id*/) const {
    return nullptr;
  }
  // Null unless the class is a TorchScript module.
  virtual absl::StatusOr<const ScriptModule*> FindScriptModule(
      absl::string_view /*class_name*/) {
    return nullptr;
  }
};

using ContainerPtr = std::unique_ptr<Container>;

// Opens whichever of the containers below `file` is.
absl::StatusOr<ContainerPtr> OpenContainer(
    const FilePtr& file, std::shared_ptr<SpillArea> spill_area,
    pickle::Heap& heap);

// What torch.save has written since 1.6, and torch.jit.save.
absl::StatusOr<ContainerPtr> OpenZip(const FilePtr& file,
                                     std::shared_ptr<SpillArea> spill_area,
                                     pickle::Heap& heap);

// Pickles and then storages, as torch.save wrote before 1.6.
bool LooksLikeLegacyStream(absl::string_view head);
absl::StatusOr<ContainerPtr> OpenLegacyStream(const FileRange& range,
                                              pickle::Heap& heap);

// The tar archive of torch 0.1.
absl::StatusOr<ContainerPtr> OpenTar(const FilePtr& file, pickle::Heap& heap);

// What pickle.dump writes: storages lie inside the pickle.
absl::StatusOr<ContainerPtr> OpenBarePickle(const FilePtr& file,
                                            pickle::Heap& heap);

}  // namespace loadstone::pytorch

#endif  // LOADSTONE_CORE_FORMATS_PYTORCH_CONTAINER_H_
