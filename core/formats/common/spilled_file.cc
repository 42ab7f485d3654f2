#include "core/formats/common/spilled_file.h"

#include <memory>
#include <string>
#include <utility>

#include "core/base/digest.h"
#include "core/base/status.h"

namespace loadstone {
namespace {

class SpilledFile final : public ByteFile {
 public:
  SpilledFile(std::string name, absl::string_view bytes,
              SpillArea::Allocation spill)
      : name_(std::move(name)),
        size_(bytes.size()),
        identity_(Sha256Hex(bytes)),
        spill_(std::move(spill)) {}

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return size_; }
  const std::string& identity() const override { return identity_; }

 private:
  absl::Status ReadChecked(absl::Span<const ReadRange> ranges,
                           const Context&) const override {
    return spill_.Read(ranges);
  }

  const std::string name_;
  const uint64_t size_;
  const std::string identity_;
  const SpillArea::Allocation spill_;
};

}  // namespace

absl::StatusOr<FilePtr> MakeSpilledFile(std::string name,
                                        absl::string_view bytes,
                                        SpillArea& area,
                                        const Context& context) {
  ASSIGN_OR_RETURN(SpillArea::Allocation spill,
                   area.Allocate(bytes.size(), context));
  RETURN_IF_ERROR(spill.Write(0, bytes));
  return std::make_shared<SpilledFile>(std::move(name), bytes,
                                       std::move(spill));
}

}  // namespace loadstone
