#include "server/chunk_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <utility>

#include "core/base/arithmetic.h"
#include "core/base/digest.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/fill.h"
#include "google/protobuf/io/coded_stream.h"

namespace loadstone {
namespace {

using google::protobuf::io::CodedOutputStream;

// Field number and wire type.
constexpr char kChunkTag = 1 << 3 | 2;
constexpr char kNameTag = 1 << 3 | 2;
constexpr char kOffsetTag = 2 << 3 | 0;
constexpr char kChecksumTag = 4 << 3 | 5;
constexpr char kDataTag = 15 << 3 | 2;
// The most that tags, lengths, offset and checksum add to a chunk.
constexpr uint64_t kFramingBytes = 5 + 5 + 11 + 5 + 5;

// Data of this size gets a slice of its own, lent or on a cache line's start.
constexpr uint64_t kLargeDataBytes = 16 * kKiB;
constexpr uint64_t kCacheLineBytes = 64;
constexpr absl::Duration kBandPatience = absl::Milliseconds(250);

void AppendVarint(std::string& bytes, uint64_t value) {
  uint8_t encoded[10];
  bytes.append(encoded,
               CodedOutputStream::WriteVarint64ToArray(value, encoded));
}

// A slice of `bytes` that keeps `owner` alive.
template <typename Owner>
grpc::Slice Lend(absl::string_view bytes, const Owner& owner) {
  return grpc::Slice(
      const_cast<char*>(bytes.data()), bytes.size(),
      [](void* held) { delete static_cast<Owner*>(held); }, new Owner(owner));
}

// Everything of a chunk before its data. A checksum's place is left zero, and
// is followed by just the data's tag and length.
std::string ChunkHeader(const ChunkWriter::Run& run, uint64_t length,
                        bool checksum) {
  std::string fields(1, kNameTag);
  AppendVarint(fields, run.name.size());
  absl::StrAppend(&fields, run.name);
  fields += kOffsetTag;
  AppendVarint(fields, run.position);
  fields += run.description;
  if (checksum) fields.append({kChecksumTag, 0, 0, 0, 0});
  fields += kDataTag;
  AppendVarint(fields, length);
  std::string header(1, kChunkTag);
  AppendVarint(header, fields.size() + length);
  return header + fields;
}

}  // namespace

ChunkWriter::ChunkWriter(Call& call, BufferPool& pool,
                         uint32_t max_message_bytes, bool checksums,
                         std::string first_fields)
    : call_(call),
      pool_(pool),
      max_message_bytes_(max_message_bytes == 0
                             ? kMiB + 2 * kKiB
                             : std::min<uint64_t>(max_message_bytes, 4 * kMiB)),
      checksums_(checksums),
      slices_{grpc::Slice(first_fields)},
      message_bytes_(first_fields.size()) {}

absl::Status ChunkWriter::Send(Run run) {
  band_begin_ = band_end_ = 0;
  do {
    uint64_t length = RoomFor(run);
    const uint64_t header_bytes =
        kFramingBytes + run.name.size() + run.description.size();
    if (cursor_ > 0 && (message_bytes_ + header_bytes > max_message_bytes_ ||
                        length < std::min(run.length, kLargeDataBytes))) {
      RETURN_IF_ERROR(SendMessage());
      length = RoomFor(run);
    }
    // A limit too small for the name alone must not stop the stream.
    if (length == 0 && run.description.empty())
      length = std::min<uint64_t>(run.length, 16);
    RETURN_IF_ERROR(AppendChunk(run, length));
    run.description.clear();
    run.position += length;
    run.offset += length;
    run.length -= length;
    if (run.length > 0) RETURN_IF_ERROR(SendMessage());
  } while (run.length > 0);
  return absl::OkStatus();
}

absl::Status ChunkWriter::Finish() {
  band_ = nullptr;
  RETURN_IF_ERROR(SendMessage());
  return call_.Flush();
}

uint64_t ChunkWriter::RoomFor(const Run& run) const {
  const uint64_t used =
      message_bytes_ + kFramingBytes + run.name.size() + run.description.size();
  const uint64_t room = max_message_bytes_ - std::min(used, max_message_bytes_);
  if (run.length <= room) return run.length;
  // Cut between pages, or at least between elements.
  const uint64_t unit = room >= kLargeDataBytes ? 4 * kKiB : 16;
  return room < unit ? room : room - (run.offset + room) % unit;
}

absl::Status ChunkWriter::AppendChunk(const Run& run, uint64_t length) {
  const std::string header = ChunkHeader(run, length, checksums_);
  if (buffer_ == nullptr) {
    // Only a message's first chunk can pass the limit.
    const uint64_t size = std::max(max_message_bytes_, header.size() + length);
    buffer_ = pool_.Take(size + size / kLargeDataBytes * kCacheLineBytes);
    if (buffer_ == nullptr) return SystemError(ENOMEM, "get a buffer");
  }
  char* const header_end =
      std::copy(header.begin(), header.end(), buffer_.get() + cursor_);
  cursor_ += header.size();
  message_bytes_ += header.size() + length;
  if (length == 0) return absl::OkStatus();

  absl::string_view data;
  const bool large = length >= kLargeDataBytes;
  if (large) CloseSlice();
  if (const auto stored = large ? Borrow(*run.content) : std::nullopt) {
    data = stored->substr(run.offset, length);
    slices_.push_back(Lend(data, *run.content));
  } else {
    if (large) slice_start_ = cursor_ = RoundUp(cursor_, kCacheLineBytes);
    data = {buffer_.get() + cursor_, length};
    if (const absl::Status status =
            FillChunk(run, {buffer_.get() + cursor_, length});
        !status.ok()) {
      return run.tensor_name.empty()
                 ? status
                 : Annotate(status, "tensor " + Quote(run.tensor_name));
    }
    cursor_ += length;
  }
  if (checksums_) {
    char* const place = header_end - CodedOutputStream::VarintSize64(length) -
                        1 - sizeof(uint32_t);
    CodedOutputStream::WriteLittleEndian32ToArray(
        Crc32c(data), reinterpret_cast<uint8_t*>(place));
  }
  return absl::OkStatus();
}

absl::Status ChunkWriter::FillChunk(const Run& run,
                                    absl::Span<char> destination) {
  const uint64_t end = run.offset + run.length;
  uint64_t offset = run.offset;
  while (!destination.empty()) {
    if (offset >= band_end_) {
      const uint64_t preferred =
          std::max<uint64_t>(PreferredFillBytes(*run.content), 1);
      const uint64_t wanted =
          std::min(preferred - offset % preferred, end - offset);
      if (wanted > destination.size()) TakeBand(wanted);
      const uint64_t size = std::min(wanted, band_capacity_);
      if (size <= destination.size())
        return Fill(*run.content, offset, destination, call_.context());
      RETURN_IF_ERROR(
          Fill(*run.content, offset, {band_.get(), size}, call_.context()));
      band_begin_ = offset;
      band_end_ = offset + size;
    }
    const uint64_t count =
        std::min<uint64_t>(destination.size(), band_end_ - offset);
    std::memcpy(destination.data(), band_.get() + (offset - band_begin_),
                count);
    destination.remove_prefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

void ChunkWriter::TakeBand(uint64_t wanted_bytes) {
  // Bands of few sizes leave few idle ones in the pool.
  uint64_t size = std::min(std::bit_ceil(wanted_bytes), max_band_bytes_);
  if (size <= band_capacity_) return;
  band_ = nullptr;
  for (; size > max_message_bytes_; size /= 2) {
    band_ = pool_.TakeIfSpare(size);
    if (band_ != nullptr) break;
  }
  band_capacity_ = band_ == nullptr ? 0 : size;
}

void ChunkWriter::CloseSlice() {
  if (cursor_ == slice_start_) return;
  slices_.push_back(
      Lend({buffer_.get() + slice_start_, cursor_ - slice_start_}, buffer_));
  slice_start_ = cursor_;
}

absl::Status ChunkWriter::SendMessage() {
  CloseSlice();
  if (slices_.empty()) return absl::OkStatus();
  const grpc::ByteBuffer message(slices_.data(), slices_.size());
  slices_.clear();
  buffer_ = nullptr;
  slice_start_ = cursor_ = message_bytes_ = 0;
  if (band_ != nullptr && !call_.AwaitWritable(kBandPatience)) {
    // A slow client gets ever smaller bands, so little is filled twice.
    max_band_bytes_ = band_capacity_ / 2;
    band_ = nullptr;
    band_capacity_ = band_begin_ = band_end_ = 0;
  }
  return call_.Write(message);
}

}  // namespace loadstone
