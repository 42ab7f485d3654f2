#include "core/view/regex/pattern.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/view/regex/scanner.h"
#include "core/view/regex/translate.h"
#include "re2/re2.h"

namespace loadstone::regex {
namespace {

constexpr size_t kUsualGroups = 8;
// A search cannot be cancelled once RE2 has begun it, so these bound its time.
constexpr int kMaxGroups = 100;
constexpr int kMaxAsciiInstructions = 20'000;

// A text as RE2 is given it: framed (see Framing) if the pattern needs that.
class Subject {
 public:
  Subject(absl::string_view text, const std::optional<Framing>& framing)
      : text_(text) {
    if (!framing.has_value()) return;
    framed_ = Frame(text, *framing);
    original_offsets_.resize(framed_.size() + 1);
    Scanner scanner(text);
    for (size_t frame_bytes = 2; !scanner.done(); frame_bytes += 2) {
      scanner.Take();
      original_offsets_[scanner.position() + frame_bytes] = scanner.position();
    }
  }

  re2::StringPiece bytes() const {
    return is_framed() ? re2::StringPiece(framed_)
                       : re2::StringPiece(text_.data(), text_.size());
  }

  // Where in bytes() the character after the one at `offset` starts.
  size_t NextCharacter(size_t offset) const {
    Scanner scanner(text_.substr(OriginalOffset(offset)));
    scanner.Take();
    return offset + scanner.position() + (is_framed() ? 2 : 0);
  }

  // The part of the text that a part of bytes() stands for.
  absl::string_view Original(re2::StringPiece part) const {
    if (part.data() == nullptr) return {};
    const size_t offset = part.data() - bytes().data();
    const size_t start = OriginalOffset(offset);
    return text_.substr(start, OriginalOffset(offset + part.size()) - start);
  }

 private:
  bool is_framed() const { return !original_offsets_.empty(); }
  size_t OriginalOffset(size_t offset) const {
    return is_framed() ? original_offsets_[offset] : offset;
  }

  absl::string_view text_;
  std::string framed_;
  std::vector<size_t> original_offsets_;
};

}  // namespace

class Pattern::Program {
 public:
  static absl::StatusOr<std::unique_ptr<const Program>> Compile(
      absl::string_view source, Alphabet alphabet) {
    auto program = Build(source, alphabet);
    if (program.ok()) return program;
    return Annotate(program.status(),
                    absl::StrCat("the pattern ", Quote(source)));
  }

  explicit Program(Translation translation)
      : translation_(std::move(translation)),
        // On framed text, a match may start only after whole frames.
        expression_(is_framed() ? absl::StrCat(R"((?s:\C.\C)*?()",
                                               translation_.expression, ")")
                                : translation_.expression,
                    RE2::Quiet) {}

  const Translation& translation() const { return translation_; }

  // Finds the first match from `start` on. `found` needs room for the groups
  // that are wanted, after the first whole_match() entries.
  bool Find(const Subject& subject, size_t start,
            absl::Span<re2::StringPiece> found) const {
    return expression_.Match(subject.bytes(), start, subject.bytes().size(),
                             is_framed() ? RE2::ANCHOR_START : RE2::UNANCHORED,
                             found.data(), static_cast<int>(found.size()));
  }
  int whole_match() const { return is_framed() ? 1 : 0; }

 private:
  static absl::StatusOr<std::unique_ptr<const Program>> Build(
      absl::string_view source, Alphabet alphabet) {
    if (!IsValidUtf8(source)) return SyntaxError("it is not valid UTF-8");
    ASSIGN_OR_RETURN(Translation translation, Translate(source, alphabet));
    if (translation.group_count > kMaxGroups) {
      return SyntaxError("it has more than ", kMaxGroups,
                         " groups; write (?:...) for those that are not used");
    }
    auto program = std::make_unique<const Program>(std::move(translation));
    if (!program->expression_.ok() ||
        (alphabet == Alphabet::kAscii &&
         program->expression_.ProgramSize() > kMaxAsciiInstructions)) {
      return SyntaxError(
          "its counts make it too large (nested ones may multiply to 1000 at "
          "most); write + or * for them");
    }
    return program;
  }

  bool is_framed() const { return translation_.framing.has_value(); }

  const Translation translation_;
  const RE2 expression_;
};

Pattern::Pattern(absl::string_view source) : source_(source) {}
Pattern::Pattern(Pattern&&) noexcept = default;
Pattern& Pattern::operator=(Pattern&&) noexcept = default;
Pattern::~Pattern() = default;

absl::StatusOr<Pattern> Pattern::Compile(absl::string_view source,
                                         const Limits& limits) {
  RETURN_IF_ERROR(limits.name_bytes.Check(source.size(), "a pattern's length"));
  Pattern pattern(source);
  ASSIGN_OR_RETURN(pattern.ascii_program_,
                   Program::Compile(source, Alphabet::kAscii));
  return pattern;
}

int Pattern::group_count() const {
  return ascii_program_->translation().group_count;
}

std::optional<int> Pattern::GroupNumber(absl::string_view name) const {
  const auto& numbers = ascii_program_->translation().group_numbers;
  const auto found = numbers.find(name);
  if (found == numbers.end()) return std::nullopt;
  return found->second;
}

absl::StatusOr<const Pattern::Program*> Pattern::ProgramFor(
    absl::string_view text) {
  if (absl::c_all_of(text, absl::ascii_isascii)) return ascii_program_.get();
  if (unicode_program_ == nullptr) {
    ASSIGN_OR_RETURN(unicode_program_,
                     Program::Compile(source_, Alphabet::kUnicode));
  }
  return unicode_program_.get();
}

absl::StatusOr<bool> Pattern::Matches(absl::string_view text) {
  if (source_.empty()) return true;
  ASSIGN_OR_RETURN(const Program* program, ProgramFor(text));
  return program->Find(Subject(text, program->translation().framing), 0, {});
}

absl::Status Pattern::ForEachMatch(
    absl::string_view text, int last_group,
    absl::FunctionRef<absl::Status(Groups)> visit) {
  ASSIGN_OR_RETURN(const Program* program, ProgramFor(text));
  // A null text could not be told from a group that took no part.
  const Subject subject(text.data() == nullptr ? "" : text,
                        program->translation().framing);
  const int whole = program->whole_match();
  absl::InlinedVector<re2::StringPiece, kUsualGroups> found(whole + last_group +
                                                            1);
  absl::InlinedVector<absl::string_view, kUsualGroups> groups(last_group + 1);
  std::optional<size_t> previous_end;
  for (size_t start = 0;
       program->Find(subject, start, absl::MakeSpan(found));) {
    const size_t end =
        found[whole].data() + found[whole].size() - subject.bytes().data();
    // An empty match where the previous one ended does not count.
    if (end == previous_end) {
      if (end == subject.bytes().size()) break;
      start = subject.NextCharacter(end);
      continue;
    }
    for (int i = 0; i <= last_group; ++i) {
      groups[i] = subject.Original(found[whole + i]);
    }
    RETURN_IF_ERROR(visit(groups));
    previous_end = start = end;
  }
  return absl::OkStatus();
}

}  // namespace loadstone::regex
