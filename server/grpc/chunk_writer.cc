#include "server/grpc/chunk_writer.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/time/clock.h"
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

// Data of this size or more gets a gRPC slice of its own, which points either
// into the mapped file or at the start of a cache line in a buffer.
constexpr uint64_t kLargeDataBytes = 16 * kKiB;
constexpr uint64_t kCacheLineBytes = 64;

// Writes a tag, then a number or a length. Returns where they end.
char* WriteField(char tag, uint64_t value, char* out) {
  *out = tag;
  return reinterpret_cast<char*>(CodedOutputStream::WriteVarint64ToArray(
      value, reinterpret_cast<uint8_t*>(out + 1)));
}

// A slice of `bytes` that keeps `owner` alive.
template <typename Owner>
grpc::Slice Lend(absl::string_view bytes, const Owner& owner) {
  return grpc::Slice(
      const_cast<char*>(bytes.data()), bytes.size(),
      [](void* held) { delete static_cast<Owner*>(held); }, new Owner(owner));
}

// Writes everything of a chunk before its data, and returns where that ends. A
// checksum is written as zero, which is that of no data, and is followed by
// just the data's tag and length.
char* WriteChunkHeader(const ChunkWriter::Run& run, uint64_t length,
                       bool checksum, char* out) {
  const auto field_bytes = [](uint64_t value) {
    return 1 + CodedOutputStream::VarintSize64(value);
  };
  out = WriteField(kChunkTag,
                   field_bytes(run.name.size()) + run.name.size() +
                       field_bytes(run.position) + run.description.size() +
                       (checksum ? 1 + sizeof(uint32_t) : 0) +
                       field_bytes(length) + length,
                   out);
  out = WriteField(kNameTag, run.name.size(), out);
  out = std::copy(run.name.begin(), run.name.end(), out);
  out = WriteField(kOffsetTag, run.position, out);
  out = std::copy(run.description.begin(), run.description.end(), out);
  if (checksum) {
    *out = kChecksumTag;
    out = std::fill_n(out + 1, sizeof(uint32_t), 0);
  }
  return WriteField(kDataTag, length, out);
}

// At least what WriteChunkHeader() writes.
uint64_t MostHeaderBytes(const ChunkWriter::Run& run) {
  return kFramingBytes + run.name.size() + run.description.size();
}

}  // namespace

ChunkWriter::ChunkWriter(Call& call, BufferPool& pool, BandPool& bands,
                         uint32_t max_message_bytes, bool checksums,
                         std::string first_fields)
    : call_(call),
      pool_(pool),
      max_message_bytes_(max_message_bytes == 0
                             ? kMiB + 2 * kKiB
                             : std::min<uint64_t>(max_message_bytes, 4 * kMiB)),
      checksums_(checksums),
      filler_(bands, call.context()),
      lookahead_(call.context()),
      slices_{grpc::Slice(first_fields)},
      message_bytes_(first_fields.size()) {}

absl::Status ChunkWriter::Send(Run run) {
  if (!std::exchange(reserved_, true)) {
    // Every stream has the memory for messages of the usual size.
    const bool is_usual = max_message_bytes_ <= kMiB + 2 * kKiB;
    const uint64_t more = lookahead_.memory_bytes() +
                          (is_usual ? 0 : 2 * (max_message_bytes_ - kMiB));
    if (more > 0) RETURN_IF_ERROR(call_.scope().Reserve(more));
  }
  do {
    uint64_t length = RoomFor(run);
    if (cursor_ > 0 &&
        (message_bytes_ + MostHeaderBytes(run) > max_message_bytes_ ||
         length < std::min(run.length, kLargeDataBytes))) {
      RETURN_IF_ERROR(SendMessage());
      length = RoomFor(run);
    }
    // A limit too small for the name alone must not stop the stream.
    if (length == 0 && run.description.empty())
      length = std::min<uint64_t>(run.length, 16);
    lookahead_.MoveTo(data_bytes_);
    RETURN_IF_ERROR(AppendChunk(run, length));
    data_bytes_ += length;
    run.description = {};
    run.position += length;
    run.offset += length;
    run.length -= length;
    if (run.length > 0) RETURN_IF_ERROR(SendMessage());
  } while (run.length > 0);
  return absl::OkStatus();
}

absl::Status ChunkWriter::Finish() {
  RETURN_IF_ERROR(SendMessage());
  return call_.Flush();
}

uint64_t ChunkWriter::RoomFor(const Run& run) const {
  const uint64_t used = message_bytes_ + MostHeaderBytes(run);
  const uint64_t room = max_message_bytes_ - std::min(used, max_message_bytes_);
  if (run.length <= room) return run.length;
  // Cut between pages, or at least between elements.
  const uint64_t unit = room >= kLargeDataBytes ? 4 * kKiB : 16;
  return room < unit ? room : room - (run.offset + room) % unit;
}

absl::Status ChunkWriter::AppendChunk(const Run& run, uint64_t length) {
  if (buffer_ == nullptr) {
    // Only a message's first chunk can pass the limit.
    const uint64_t size =
        std::max(max_message_bytes_, MostHeaderBytes(run) + length);
    buffer_ = pool_.Take(size + size / kLargeDataBytes * kCacheLineBytes);
    if (buffer_ == nullptr) return SystemError(ENOMEM, "get a buffer");
  }
  char* const header = buffer_.get() + cursor_;
  char* const header_end = WriteChunkHeader(run, length, checksums_, header);
  cursor_ += header_end - header;
  message_bytes_ += header_end - header + length;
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
            filler_.Fill(*run.content, run.offset, run.offset + run.length,
                         {buffer_.get() + cursor_, length});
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
  if (filler_.holds_band()) {
    const absl::Time start = absl::Now();
    filler_.NoteWait(call_.AwaitWritable(SequentialFiller::kPatience)
                         ? absl::Now() - start
                         : SequentialFiller::kPatience);
  }
  return call_.Write(message);
}

}  // namespace loadstone
