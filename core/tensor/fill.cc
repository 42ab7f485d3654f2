#include "core/tensor/fill.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/tensor/computation.h"
#include "core/tensor/descend.h"
#include "core/tensor/gather.h"
#include "core/tensor/kernels/bit_operations.h"
#include "core/tensor/recipe.h"

namespace loadstone {
namespace {

// Fills `box` by the computation's own shortcut, if the box is a tile that is
// transposed and cast. Returns whether it did.
absl::StatusOr<bool> FillTransposedTile(const Computation& computation,
                                        const Box& box,
                                        absl::Span<const Conversion> chain,
                                        char* out, const Context& context) {
  if (box.axes.size() != 2 || chain.size() != 1 ||
      chain[0].kind != Conversion::Kind::kCast) {
    return false;
  }
  const int64_t row_length = computation.description().columns;
  BoxAxis columns = box.axes[0];
  BoxAxis rows = box.axes[1];
  if (rows.out_stride != 1) std::swap(rows, columns);
  const Tile tile{box.in_offset / row_length, rows.extent,
                  box.in_offset % row_length, columns.extent};
  if (rows.in_stride != row_length || rows.out_stride != 1 ||
      columns.in_stride != 1 || tile.column + tile.columns > row_length) {
    return false;
  }
  const int64_t width = UnpackedWidth(chain[0].to);
  TileMemory memory(context);
  return computation.ComputeTransposed(tile, chain[0].to, memory,
                                       out + box.out_offset * width,
                                       columns.out_stride * width);
}

// Writes the unpacked elements of `selection`. The request travels down the
// recipe as boxes, collecting conversions, until each reaches stored bytes.
absl::Status FillBox(const Recipe& root, Box selection, char* out,
                     Gatherer& gatherer) {
  constexpr int kStepsBetweenChecks = 1024;
  struct Request {
    const Recipe* recipe;
    Box box;
    // How many entries of `chain` were collected on the way down to `recipe`.
    size_t conversions;
  };
  absl::InlinedVector<Conversion, 2> chain;
  absl::InlinedVector<Request, 2> pending = {{&root, std::move(selection), 0}};
  uint64_t steps = 0;
  while (!pending.empty()) {
    const Recipe* recipe = pending.back().recipe;
    Box box = std::move(pending.back().box);
    chain.resize(pending.back().conversions);
    pending.pop_back();
    const auto set_aside = [&](Box rest) {
      pending.push_back({recipe, std::move(rest), chain.size()});
    };
    // Each step gives the recipe below, or null once the box has been filled.
    absl::Status status;
    while (recipe != nullptr) {
      if (++steps % kStepsBetweenChecks == 0)
        RETURN_IF_ERROR(gatherer.context().Check());
      recipe = recipe->Visit(
          [&](const Recipe::Stored&) -> const Recipe* {
            status = gatherer.Gather(*recipe, std::move(box), chain, out);
            return nullptr;
          },
          [&](const Recipe::Converted& converted) {
            chain.push_back(converted.conversion);
            return converted.source.get();
          },
          [&](const Recipe::Strided& strided) {
            return Descend(strided, box, set_aside).get();
          },
          [&](const Recipe::Join& join) {
            return Descend(join, box, set_aside).get();
          },
          [&](const Recipe::Computed& computed) -> const Recipe* {
            const absl::StatusOr<bool> filled = FillTransposedTile(
                *computed.computation, box, chain, out, gatherer.context());
            status = filled.status();
            return filled.value_or(true) ? nullptr : computed.result.get();
          });
    }
    RETURN_IF_ERROR(status);
  }
  return gatherer.Flush();
}

// Writes `count` unpacked elements, from `first` on.
absl::Status FillElements(const Recipe& root, int64_t first, int64_t count,
                          char* out, Gatherer& gatherer) {
  if (count == 0) return absl::OkStatus();
  return FillBox(root, Box::Run(first, count), out, gatherer);
}

// Fill() for elements of whole bytes. The range may start and end within one.
absl::Status FillWide(const Recipe& recipe, uint64_t offset,
                      absl::Span<char> destination, Gatherer& gatherer) {
  const size_t width = UnpackedWidth(recipe.dtype());
  while (!destination.empty()) {
    const size_t skipped = offset % width;
    size_t size = destination.size() / width * width;
    if (skipped == 0 && size > 0) {
      RETURN_IF_ERROR(FillElements(recipe, offset / width, size / width,
                                   destination.data(), gatherer));
    } else {
      char element[16];
      RETURN_IF_ERROR(
          FillElements(recipe, offset / width, 1, element, gatherer));
      size = std::min(width - skipped, destination.size());
      std::copy_n(element + skipped, size, destination.data());
    }
    offset += size;
    destination.remove_prefix(size);
  }
  return absl::OkStatus();
}

// Fill() for elements of under 8 bits. Bits past the last element are zero.
absl::Status FillPacked(const Recipe& recipe, uint64_t offset,
                        absl::Span<char> destination, Gatherer& gatherer) {
  const int bits = BitWidth(recipe.dtype());
  const size_t most_bytes = 32 * kKiB * bits;
  std::string unpacked;
  while (!destination.empty()) {
    const size_t size = std::min(most_bytes, destination.size());
    const int64_t first = offset * 8 / bits;
    const int64_t end = std::min<int64_t>(CeilDivide((offset + size) * 8, bits),
                                          recipe.element_count());
    unpacked.resize(end - first);
    RETURN_IF_ERROR(
        FillElements(recipe, first, end - first, unpacked.data(), gatherer));
    kernels::PackBits(bits, unpacked.data(), unpacked.size(), offset * 8 % bits,
                      destination.data(), size);
    offset += size;
    destination.remove_prefix(size);
  }
  return absl::OkStatus();
}

// Returns the Stored node if the tensor's bytes are just those in its file.
// They are not if its elements end within a byte, since the file may use the
// rest of that byte for another tensor.
const Recipe::Stored* AsPlainBytes(const LazyTensor& tensor) {
  if (tensor.element_count() * BitWidth(tensor.dtype()) % 8 != 0)
    return nullptr;
  return tensor.recipe().As<Recipe::Stored>();
}

// How many rows of a transposed tensor are worth filling at once.
uint64_t MostBandRows(const Recipe& recipe) {
  // Filling n rows reads runs of n elements from the file. Longer runs than
  // this gain nothing.
  constexpr int64_t kMostRows = 8192;
  const auto* cast = recipe.As<Recipe::Converted>();
  const auto* strided = (cast ? *cast->source : recipe).As<Recipe::Strided>();
  const auto* computed =
      strided ? strided->source->As<Recipe::Computed>() : nullptr;
  // Each band of a remote file costs requests.
  if (computed == nullptr || recipe.is_remote()) return kMostRows;
  return std::min(kMostRows, computed->computation->description().band_columns);
}

}  // namespace

absl::Status Fill(const LazyTensor& tensor, uint64_t offset,
                  absl::Span<char> destination, const Context& context,
                  ReadAhead* read_ahead) {
  if (!RangeFits(offset, destination.size(), tensor.size_bytes())) {
    return Error(reason::kRangeOutOfBounds, "the ", destination.size(),
                 " bytes at offset ", offset, " pass the end of a tensor of ",
                 tensor.size_bytes(), " bytes");
  }
  if (destination.empty()) return absl::OkStatus();
  if (const Recipe::Stored* stored = AsPlainBytes(tensor)) {
    return stored->file->Read(stored->offset + offset, destination, context,
                              read_ahead);
  }
  Gatherer gatherer(context, read_ahead);
  return BitWidth(tensor.dtype()) < 8
             ? FillPacked(tensor.recipe(), offset, destination, gatherer)
             : FillWide(tensor.recipe(), offset, destination, gatherer);
}

absl::Status FillSelection(const LazyTensor& tensor, Box box, char* out,
                           const Context& context) {
  Gatherer gatherer(context, nullptr);
  return FillBox(tensor.recipe(), std::move(box), out, gatherer);
}

absl::StatusOr<std::string> FillString(const LazyTensor& tensor,
                                       const Context& context) {
  std::string bytes(tensor.size_bytes(), '\0');
  RETURN_IF_ERROR(Fill(tensor, 0, absl::MakeSpan(bytes), context));
  return bytes;
}

std::optional<absl::string_view> Borrow(const LazyTensor& tensor) {
  if (tensor.element_count() == 0) return "";
  const Recipe::Stored* stored = AsPlainBytes(tensor);
  if (stored == nullptr) return std::nullopt;
  const std::optional<absl::string_view> bytes = stored->file->InMemory();
  if (!bytes.has_value()) return std::nullopt;
  return bytes->substr(stored->offset, tensor.size_bytes());
}

absl::StatusOr<DiskPlace> ImmutablePlace(const LazyTensor& tensor,
                                         ByteExtent extent,
                                         const Context& context) {
  const Recipe::Stored* stored = AsPlainBytes(tensor);
  if (stored == nullptr) return DiskPlace();
  extent.offset += stored->offset;
  return stored->file->ImmutablePlace(extent, context);
}

uint64_t PreferredFillBytes(const LazyTensor& tensor, uint64_t offset,
                            uint64_t most_bytes) {
  // The kernels are fastest when the runs that they read are whole cache lines.
  constexpr uint64_t kRowMultiple = 16;
  const uint64_t row_bytes =
      tensor.recipe().spread() * BitWidth(tensor.dtype()) / 8;
  if (row_bytes == 0) return 0;
  const uint64_t rest = tensor.size_bytes() - offset;
  uint64_t rows =
      std::min(most_bytes / row_bytes, MostBandRows(tensor.recipe()));
  if (rows == 0 || rest <= rows * row_bytes) return std::min(rest, most_bytes);
  if (rows >= 4 * kRowMultiple) rows -= rows % kRowMultiple;
  return rows * row_bytes - offset % row_bytes;
}

}  // namespace loadstone
