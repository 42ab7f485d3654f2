#include "core/formats/training/saved_chunk.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/call_once.h"
#include "absl/synchronization/mutex.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/common/checks.h"
#include "core/formats/pytorch/reader.h"
#include "core/tensor/fill.h"
#include "core/tensor/recipe.h"

namespace loadstone::training {
namespace {

// The chunk's elements in row-major order, whatever strides it was saved with.
class ChunkFile final : public ByteFile {
 public:
  ChunkFile(FileRange saved, DataType dtype, Shape shape, uint64_t size)
      : saved_(std::move(saved)),
        dtype_(dtype),
        shape_(std::move(shape)),
        size_(size) {}

  const std::string& name() const override { return saved_.file->name(); }
  uint64_t size() const override { return size_; }
  const std::string& identity() const override {
    absl::call_once(identified_, [this] {
      identity_ = absl::StrCat(saved_.file->identity(), "@", saved_.offset);
    });
    return identity_;
  }

  bool is_remote() const override { return saved_.file->is_remote(); }
  // A chunk is nearly always its elements in order, between a little header and
  // a little trailer. Parsing it here would cost round trips.
  bool Expect(absl::Span<const ByteExtent> extents,
              Expectations& expectations) const override {
    const uint64_t overhead = saved_.size - size_;
    if (saved_.size < size_ || overhead > 64 * kKiB) return true;
    std::vector<ByteExtent> guessed = Shifted(extents, saved_.offset, overhead);
    guessed.push_back({saved_.offset, overhead});
    guessed.push_back({saved_.offset + size_, overhead});
    return saved_.file->Expect(guessed, expectations);
  }
  absl::Status Fetch(absl::Span<const ByteExtent> extents,
                     const Context& context) const override {
    if (!is_remote()) return ByteFile::Fetch(extents, context);
    ASSIGN_OR_RETURN(const LazyTensor tensor, Tensor(context));
    if (const auto* stored = tensor.recipe().As<Recipe::Stored>())
      return stored->file->Fetch(Shifted(extents, stored->offset), context);
    return saved_.file->Fetch({ByteExtent{saved_.offset, saved_.size}},
                              context);
  }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context& context) const override {
    // Reading nothing still notices a file that has changed.
    if (ranges.empty()) return saved_.file->Read({}, context);
    ASSIGN_OR_RETURN(const LazyTensor tensor, Tensor(context));
    // Most chunks are packed. The many short ranges of a cut across their rows
    // then make one read.
    if (const auto* stored = tensor.recipe().As<Recipe::Stored>()) {
      std::vector<ReadRange> shifted(ranges.begin(), ranges.end());
      for (ReadRange& range : shifted) range.offset += stored->offset;
      return stored->file->Read(shifted, context);
    }
    for (const ReadRange& range : ranges) {
      RETURN_IF_ERROR(Fill(tensor, range.offset, range.destination, context));
    }
    return absl::OkStatus();
  }

  // Threads that race parse the same, and none waits for another's read.
  absl::StatusOr<LazyTensor> Tensor(const Context& context) const {
    {
      const absl::MutexLock lock(&mutex_);
      if (tensor_.has_value()) return *tensor_;
    }
    ASSIGN_OR_RETURN(LazyTensor tensor, Parse(context));
    const absl::MutexLock lock(&mutex_);
    tensor_ = tensor;
    return tensor;
  }

  absl::StatusOr<LazyTensor> Parse(const Context& context) const {
    uint64_t pickle_work = 0;
    const absl::StatusOr<Checkpoint> saved =
        ReadPytorch(MakeRangeFile(name(), saved_), {}, pickle_work, context);
    // These three mean that the range holds something else. Any other error,
    // such as a failed read or a cancelled call, is passed on.
    if (!HasReason(saved.status(), reason::kNotAModel) &&
        !HasReason(saved.status(), reason::kFileTruncated) &&
        !HasReason(saved.status(), reason::kFileMalformed)) {
      RETURN_IF_ERROR(Annotate(saved.status(), Quote(name())));
    }
    if (saved.ok() && saved->tensors.size() == 1) {
      const std::optional<LazyTensor>& tensor = saved->tensors[0].tensor;
      if (tensor.has_value() && tensor->dtype() == dtype_ &&
          tensor->shape() == shape_) {
        return *tensor;
      }
    }
    return Error(reason::kFileMalformed, Quote(name()), " does not have, at ",
                 "offset ", saved_.offset, ", the chunk of ",
                 DataTypeName(dtype_), " ", ShapeText(shape_),
                 " that the '.metadata' places there; get all the folder's "
                 "files again, from one save");
  }

  const FileRange saved_;
  const DataType dtype_;
  const Shape shape_;
  const uint64_t size_;
  mutable absl::once_flag identified_;
  mutable std::string identity_;
  mutable absl::Mutex mutex_;
  mutable std::optional<LazyTensor> tensor_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<LazyTensor> MakeSavedChunk(FileRange saved, DataType dtype,
                                          const Shape& shape) {
  ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
  return LazyTensor::Stored(
      std::make_shared<ChunkFile>(std::move(saved), dtype, shape, size), 0,
      dtype, shape);
}

}  // namespace loadstone::training
