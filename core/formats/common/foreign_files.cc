#include "core/formats/common/foreign_files.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "core/base/status.h"
#include "core/formats/common/checks.h"

namespace loadstone {
namespace {

constexpr char kConvert[] =
    "convert it to safetensors, PyTorch, Burnpack or ONNX";
constexpr char kUnpack[] = "unpack it first";
constexpr char kUnpackOrJoblib[] =
    "unpack it first or, if joblib.dump wrote it, load it with joblib.load and "
    "save it with torch.save";
constexpr char kZlib[] = "compressed with zlib, as joblib.dump writes it";
constexpr char kResave[] =
    "load it with joblib.load, and save it with torch.save or pickle.dump";

struct Signature {
  size_t offset;
  absl::string_view magic;
  absl::string_view what;
  absl::string_view remedy;
};

constexpr Signature kUnreadFormats[] = {
    {0, "lmgg", "a GGML model", kConvert},
    {0, "fmgg", "a GGML model", kConvert},
    {0, "tjgg", "a GGML model", kConvert},
    {0, "\x89HDF\r\n", "HDF5, as Keras writes", kConvert},
    {0, "\x82\xA8metadata", "a Burn MessagePack record (.mpk)", kConvert},
    {0, "ftrt", "a TensorRT engine", kConvert},
    {0, "PAR1", "a Parquet table", kConvert},
    {4, "TFL3", "a TensorFlow Lite model", kConvert},
    {4, "ORTM", "an ONNX Runtime model (.ort)", kConvert},
    {4, "ET12", "an ExecuTorch program", kConvert},
    {4, "PTMF", "a PyTorch Mobile flatbuffer", kConvert},
    {0, "\x1F\x8B", "compressed with gzip", kUnpackOrJoblib},
    {0, "BZh", "compressed with bzip2", kUnpackOrJoblib},
    {0, "\xFD\x37zXZ", "compressed with xz", kUnpackOrJoblib},
    {0, "\x28\xB5\x2F\xFD", "compressed with zstd", kUnpack},
    {0, "\x04\x22\x4D\x18", "compressed with LZ4", kUnpackOrJoblib},
    {0, {"\x5D\0\0", 3}, "compressed with LZMA", kUnpackOrJoblib},
    {0, "\x78\x01", kZlib, kResave},
    {0, "\x78\x5E", kZlib, kResave},
    {0, "\x78\x9C", kZlib, kResave},
    {0, "\x78\xDA", kZlib, kResave},
    {0, "ZF0x", kZlib, kResave},
    {0, "7z\xBC\xAF", "a 7-Zip archive", kUnpack},
    {0, "Rar!", "a RAR archive", kUnpack},
};

constexpr char kPage[] = "an HTML page, not a model";
constexpr char kRefusal[] = "a web server's error message, not a model";
constexpr char kPageRemedy[] =
    "the download met an error or sign-in page: fetch the raw file's link";

// Matched in lower case, after any leading space.
constexpr Signature kStandIns[] = {
    {0, "version https://git-lfs", "a Git LFS pointer, not the model itself",
     "fetch the real file with 'git lfs pull'"},
    {0, "/annex/objects/", "a git-annex pointer, not the model itself",
     "fetch the real file with 'git annex get'"},
    {0, "<?xml", "an XML or HTML document, not a model", kPageRemedy},
    {0, "<!", kPage, kPageRemedy},
    {0, "<html", kPage, kPageRemedy},
    {0, "<head", kPage, kPageRemedy},
    {0, "<body", kPage, kPageRemedy},
    {0, "<meta", kPage, kPageRemedy},
    {0, "<title", kPage, kPageRemedy},
    {0, "<script", kPage, kPageRemedy},
    {0, "<h1", kPage, kPageRemedy},
    {0, "<a href", kPage, kPageRemedy},
    {0, "404", kRefusal, kPageRemedy},
    {0, "not found", kRefusal, kPageRemedy},
    {0, "entry not found", kRefusal, kPageRemedy},
    {0, "repository not found", kRefusal, kPageRemedy},
    {0, "invalid username", kRefusal, kPageRemedy},
    {0, "access to model", kRefusal, kPageRemedy},
};

absl::Status CheckSignatures(absl::string_view head,
                             absl::Span<const Signature> signatures,
                             const Reason& reason) {
  for (const Signature& signature : signatures) {
    if (signature.offset <= head.size() &&
        absl::StartsWith(head.substr(signature.offset), signature.magic)) {
      return Error(reason, "the file is ", signature.what, "; ",
                   signature.remedy);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckNotForeign(absl::string_view head) {
  if (head.empty()) {
    return Error(reason::kNotAModel,
                 "the file is empty; download or save it again");
  }
  RETURN_IF_ERROR(
      CheckSignatures(head, kUnreadFormats, reason::kFormatUnsupported));
  if (absl::StartsWith(head, "\xFF\xFE") ||
      absl::StartsWith(head, "\xFE\xFF")) {
    return Error(reason::kNotAModel,
                 "the file is UTF-16 text; if it is a shard index, save it as "
                 "UTF-8, and if it is a model, copy it again as binary");
  }
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(
      absl::StripPrefix(head, "\xEF\xBB\xBF"));
  return CheckSignatures(absl::AsciiStrToLower(text.substr(0, 32)), kStandIns,
                         reason::kNotAModel);
}

// The content is never quoted: a served folder may hold secrets too.
absl::Status UnknownFormat(absl::string_view head) {
  // Fewer bytes may be the start of any format.
  constexpr size_t kShortestFile = 9;
  if (head.size() < kShortestFile) {
    return Truncated("it has only ", head.size(), " bytes");
  }
  if (absl::StrContains(head, R"("weight_map")")) {
    return Error(reason::kFileMalformed,
                 "the shard index has text before its opening brace, such as a "
                 "comment; leave nothing but the JSON");
  }
  if (head.find_first_not_of('\0') == absl::string_view::npos) {
    return Error(reason::kNotAModel,
                 "the file starts with nothing but zeros, as an unfinished "
                 "download does; download it again");
  }
  return Error(reason::kNotAModel,
               "the file is in an unknown format; give a safetensors, PyTorch, "
               "GGUF, Burnpack, NumPy or ONNX file, or a shard index");
}

}  // namespace loadstone
