#include "core/codegen/burn/layout/syntax.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"

namespace loadstone::burn::layout {

namespace {

struct Operator {
  absl::string_view text;
  int precedence;
  Kind kind = kBinary;
};

// Each comes before those that it starts with.
constexpr Operator kOperators[] = {
    {"..=", 2, kRange}, {"..", 2, kRange},  {"+=", 1, kAssign},
    {"-=", 1, kAssign}, {"*=", 1, kAssign}, {"/=", 1, kAssign},
    {"||", 3},          {"&&", 4},          {"==", 5},
    {"!=", 5},          {"<=", 5},          {">=", 5},
    {"<<", 9},          {">>", 9},          {"<", 5},
    {">", 5},           {"|", 6},           {"^", 7},
    {"&", 8},           {"+", 10},          {"-", 10},
    {"*", 11},          {"/", 11},          {"%", 11},
    {"as", 12, kCast},  {"=", 1, kAssign},
};

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// Reads the text once, from left to right. After a failure nothing matches, so
// every rule returns, up to the nearest statement.
class Parser {
 public:
  Parser(absl::string_view source, Progress& progress)
      : source_(source), progress_(progress) {
    MoveTo(0);
  }

  std::vector<Node> File() {
    std::vector<Node> statements;
    while (at_ < source_.size() && !progress_.stopped()) {
      statements.push_back(Line(&Parser::Statement));
    }
    return statements;
  }

 private:
  using Rule = Node (Parser::*)();

  // Reading tokens.

  char CharacterAt(size_t at) const {
    return at < source_.size() && !failed_ ? source_[at] : '\0';
  }

  void MoveTo(size_t end) {
    end_ = at_ = end;
    while (at_ < source_.size() && absl::ascii_isspace(source_[at_])) ++at_;
  }

  absl::string_view Since(size_t start) const {
    return source_.substr(start, std::max(start, end_) - start);
  }

  bool Sees(absl::string_view token) const {
    return CharacterAt(at_) == token[0] &&
           source_.substr(at_, token.size()) == token &&
           !(IsWordCharacter(token.back()) &&
             IsWordCharacter(CharacterAt(at_ + token.size())));
  }

  bool SeesAny(std::initializer_list<absl::string_view> tokens) const {
    return std::ranges::any_of(tokens, [&](auto token) { return Sees(token); });
  }

  bool Take(absl::string_view token) {
    if (!Sees(token)) return false;
    MoveTo(at_ + token.size());
    return true;
  }

  void Expect(absl::string_view token) { failed_ |= !Take(token); }

  void Word() {
    size_t end = at_;
    while (IsWordCharacter(CharacterAt(end))) ++end;
    failed_ |= end == at_;
    if (!failed_) MoveTo(end);
  }

  void Number() {
    Word();
    while (
        end_ == at_ && absl::ascii_isdigit(CharacterAt(at_ + 1)) &&
        (Take(".") || (source_[at_ - 1] == 'e' && (Take("-") || Take("+"))))) {
      Word();
    }
  }

  // Skips to one of `stops`, which must come before a brace or the line's end.
  void SkipTo(absl::string_view stops) {
    const size_t start = at_;
    while (!failed_ && !absl::StrContains(stops, CharacterAt(at_))) {
      failed_ = at_ == source_.size() || (at_ > start && BreaksBefore() > 0) ||
                SeesAny({"{", "}", ";", "/", "\""});
      if (!failed_) MoveTo(at_ + 1);
    }
  }

  int BreaksBefore() const {
    const absl::string_view gap = source_.substr(end_, at_ - end_);
    return std::min<int>(std::ranges::count(gap, '\n'), 2);
  }

  // Building nodes.

  void Add(Node& parent, Node child) {
    parent.height = std::max(parent.height, child.height + 1);
    progress_.Add(sizeof(Node));
    failed_ |= parent.height > kMaxHeight || progress_.stopped();
    parent.children.push_back(std::move(child));
  }

  template <typename... Children>
  Node Make(Kind kind, absl::string_view text, Children... children) {
    Node node;
    node.kind = kind;
    node.role = role_;
    node.in_macro = in_macro_ && role_ == Role::kValue;
    node.text = text;
    (Add(node, std::move(children)), ...);
    return node;
  }

  // Applies `rule` with `setting` at `value`.
  template <typename T>
  Node With(T& setting, T value, Rule rule) {
    const T outer = std::exchange(setting, value);
    Node node = (this->*rule)();
    setting = outer;
    return node;
  }

  // Every cycle of rules passes through here.
  Node Deeper(Rule rule) {
    failed_ |= depth_ >= kMaxHeight;
    return failed_ ? Node() : With(depth_, depth_ + 1, rule);
  }

  // Adds items with commas between them, and takes `closer`.
  Node List(Node list, absl::string_view closer, Rule item = &Parser::Item) {
    while (!failed_ && !Take(closer)) {
      Add(list, (this->*item)());
      if (list.kind == kArray && list.children.size() == 1 && Take(";")) {
        list.kind = kRepeat;
        Add(list, With(role_, Role::kValue, &Parser::Item));
        failed_ |= !Sees(closer);
      } else if (!Take(",") && list.children.back().kind != kComment) {
        failed_ |= !Sees(closer);
        if (list.kind == kBracketed && list.children.size() == 1) {
          Expect(closer);
          return list;
        }
      }
    }
    if (list.kind == kBracketed) list.kind = kTuple;
    return list;
  }

  // Expressions. Patterns and types are read as operands in another role.

  Node Type() { return With(role_, Role::kType, &Parser::Operand); }
  Node Pattern() { return With(role_, Role::kPattern, &Parser::Operand); }
  Node Value() { return Operation(1); }
  Node Condition() { return With(in_condition_, true, &Parser::Value); }
  Node Operand() { return Deeper(&Parser::Prefixed); }

  Node Item() {
    return With(in_condition_, false,
                role_ == Role::kValue ? &Parser::Value : &Parser::Operand);
  }

  Node Parameter() {
    Node pattern = Pattern();
    return Take(":") ? Make(kTyped, "", std::move(pattern), Type()) : pattern;
  }

  const Operator* NextOperator() const {
    if (SeesAny({",", ")", "]", ";", "=>", "//"})) return nullptr;
    for (const Operator& op : kOperators) {
      if (Sees(op.text)) return &op;
    }
    return nullptr;
  }

  Node Operation(int precedence) {
    Node left = Sees("..") ? Node() : Operand();
    for (const Operator* op = NextOperator();
         op != nullptr && op->precedence >= precedence; op = NextOperator()) {
      Take(op->text);
      if (left.kind != kBinary || left.text != op->text) {
        left = Make(op->kind, op->text, std::move(left));
      }
      if (op->kind == kRange && SeesAny({"]", ")", ",", ";", "{"})) {
        Add(left, Node());
      } else {
        Add(left, op->kind == kCast ? Type() : Operation(op->precedence + 1));
      }
    }
    return left;
  }

  Node Prefixed() {
    for (const absl::string_view prefix :
         {"&mut ", "&'static ", "&", "-", "!", "*", "mut ", "impl "}) {
      if (Take(prefix)) return Make(kPrefix, prefix, Operand());
    }
    if (Take("return ")) return Make(kPrefix, "return ", Value());
    if (Take("let")) return Let("let ");
    if (SeesAny({"|", "move |"})) return Closure();
    Node node = Primary();
    while (role_ != Role::kType && !Sees("..")) {
      if (Take("(")) {
        node = List(Make(kCall, "", std::move(node)), ")");
      } else if (Take("[")) {
        node = Make(kIndex, "", std::move(node), Item());
        Expect("]");
      } else if (SeesAny({".", "?"})) {
        node = Chain(std::move(node));
      } else {
        break;
      }
    }
    return node;
  }

  Node Chain(Node link) {
    Node chain = Make(kChain, "");
    while (true) {
      while (Take("?")) link = Make(kTry, "", std::move(link));
      Add(chain, std::move(link));
      const size_t start = at_;
      if (Sees("..") || !Take(".")) return chain;
      Word();
      if (Take("::<")) List(Node(), ">", &Parser::Type);
      link = Make(kField, Since(start));
      if (Take("(")) link = List(Make(kMethod, link.text), ")");
    }
  }

  Node Primary() {
    const size_t start = at_;
    if (Take("(")) return List(Make(kBracketed, ""), ")");
    if (Take("[")) return List(Make(kArray, ""), "]");
    if (Take("vec![")) return List(Make(kArray, "vec!"), "]");
    if (Take("..")) return Make(kAtom, "..");
    if (SeesBlockLike()) return BlockLike();
    if (Sees("\"")) {
      MoveTo(at_ + OpaqueLength(source_.substr(at_)));
      return Make(kString, Since(start));
    }
    if (absl::ascii_isdigit(CharacterAt(at_))) {
      Number();
      return Make(kAtom, Since(start));
    }
    Node path = Path();
    if (Take("!(")) {
      Node macro = Make(kMacro, source_.substr(start, end_ - 1 - start));
      const bool outer = std::exchange(in_macro_, true);
      macro = List(std::move(macro), ")");
      in_macro_ = outer;
      return macro;
    }
    // The capital tells a struct from the likes of `unsafe {`.
    if (role_ == Role::kType || in_condition_ || !Sees("{") ||
        std::ranges::none_of(Since(start), absl::ascii_isupper)) {
      return path;
    }
    Take("{");
    return List(Make(kStruct, "", std::move(path)), "}", &Parser::Member);
  }

  Node Path() {
    Node path = Make(kPath, "");
    do {
      const size_t start = at_;
      do {
        Take("::");
        Word();
      } while (Sees("::") && !Sees("::<"));
      Add(path, Make(kAtom, Since(start)));
      const bool is_type = role_ == Role::kType;
      if (!Take(is_type ? "<" : "::<")) break;
      Add(path, List(Make(kGenerics, is_type ? "" : "::"), ">", &Parser::Type));
    } while (Sees("::"));
    return path.children.size() == 1 ? std::move(path.children[0])
                                     : std::move(path);
  }

  Node Member() {
    const int breaks = BreaksBefore();
    Node member = Sees("//") ? Comment() : Item();
    if (member.kind == kAtom && Take(":")) {
      member = Make(kMember, member.text, Item());
    }
    member.breaks_before = breaks;
    return member;
  }

  Node Closure() {
    const absl::string_view opener = Take("move") ? "move |" : "|";
    Expect("|");
    Node closure = List(Make(kClosure, opener), "|", &Parser::Parameter);
    Add(closure, Body());
    return closure;
  }

  // The body of a closure or an arm. Layout decides whether it needs braces.
  Node Body() {
    const size_t start = at_;
    Node body = Sees("{") ? Block() : Value();
    body.source = Since(start);
    return IsSimpleBlock(body) && !in_macro_ ? std::move(body.children[0])
                                             : std::move(body);
  }

  Node Let(absl::string_view keywords) {
    Node let =
        Make(kLet, keywords, With(in_condition_, false, &Parser::Parameter));
    if (Take("=")) Add(let, Value());
    return let;
  }

  // Control flow.

  bool SeesBlockLike() const {
    return SeesAny({"{", "if", "for", "while", "loop", "match"});
  }

  Node BlockLike() {
    if (Sees("{")) return Block();
    if (Take("loop")) return Make(kLoop, "loop", Block());
    if (Take("match")) {
      Node subject = Condition();
      return Make(kMatch, "", std::move(subject), Block(&Parser::Arm));
    }
    if (Take("for")) {
      Node head = Make(kIn, "", Pattern());
      Expect("in");
      Add(head, Condition());
      return Make(kLoop, "for", std::move(head), Block());
    }
    Node node = Take("while") ? Make(kLoop, "while") : Make(kIf, "if");
    if (node.kind == kIf) Expect("if");
    Add(node, Condition());
    Add(node, Block());
    if (node.kind == kIf && Take("else")) {
      failed_ |= !SeesAny({"{", "if"});
      Add(node, Deeper(&Parser::BlockLike));
    }
    return node;
  }

  Node Arm() {
    Node arm = Make(kArm, "", Pattern());
    Expect("=>");
    Add(arm, Body());
    arm.children[1].is_statement = true;
    Take(",");
    return arm;
  }

  // Statements and items.

  Node Block(Rule rule = &Parser::Statement) {
    Node block = Make(kBlock, "");
    Expect("{");
    const bool outer = std::exchange(in_condition_, false);
    while (!failed_ && at_ < source_.size() && !Sees("}")) {
      Add(block, Line(rule));
    }
    in_condition_ = outer;
    Expect("}");
    return block;
  }

  // A comment, an attribute or what `rule` reads. It fails only if the work is
  // stopped.
  Node Line(Rule rule) {
    const size_t start = at_;
    const int breaks = BreaksBefore();
    Node node = Sees("//")  ? Comment()
                : Sees("#") ? With(in_macro_, true, &Parser::Attribute)
                            : Deeper(rule);
    if (!progress_.stopped() && std::exchange(failed_, false)) {
      SkipStatement(start);
      node = Make(kUnparsed, "");
    }
    node.source = Since(start);
    node.breaks_before = breaks;
    return node;
  }

  // Moves to where the brackets opened since `start` are closed and the line or
  // the enclosing block ends. It never moves back, so nothing is parsed twice.
  void SkipStatement(size_t start) {
    size_t open = 0;
    size_t at = start;
    for (; at < source_.size(); at += OpaqueLength(source_.substr(at))) {
      const char c = source_[at];
      if (open == 0 && at > start && at >= end_ && (c == '\n' || c == '}')) {
        break;
      }
      if (c == '(' || c == '[' || c == '{') ++open;
      if (open > 0 && (c == ')' || c == ']' || c == '}')) --open;
    }
    MoveTo(at);
  }

  Node Comment() {
    const size_t start = at_;
    MoveTo(at_ + OpaqueLength(source_.substr(at_)));
    return Make(kComment, absl::StripTrailingAsciiWhitespace(Since(start)));
  }

  Node Attribute() {
    const absl::string_view opener = Sees("#!") ? "#![" : "#[";
    Expect(opener);
    Node attribute = Make(kAttribute, opener, Item());
    Expect("]");
    return attribute;
  }

  void Visibility() {
    if (!Take("pub(crate)") && !Take("pub(super)")) Take("pub");
  }

  Node Declaration() {
    const size_t start = at_;
    Visibility();
    Word();
    Expect(":");
    Node field = Make(kDeclared, Since(start));
    Add(field, Type());
    failed_ |= !Take(",") && !Sees("}");
    return Make(kEnded, ",", std::move(field));
  }

  Node Statement() {
    const size_t start = at_;
    Visibility();
    if (Take("use")) return Use(start);
    if (Take("fn")) return Function(start);
    if (SeesAny({"struct", "impl", "mod"})) return NamedItem(start);
    const bool is_constant = Take("const ");
    failed_ |= !is_constant && at_ != start;
    const bool is_block_like = !is_constant && SeesBlockLike();
    Node node = is_constant     ? Let(Since(start))
                : is_block_like ? BlockLike()
                                : Value();
    node.is_statement = !Sees("}");
    if (Take(";") && node.kind != kLoop) {
      return Make(kEnded, ";", std::move(node));
    }
    failed_ |= !is_block_like && !Sees("}") && at_ < source_.size();
    return node;
  }

  Node NamedItem(size_t start) {
    const bool is_struct = Sees("struct");
    const bool is_module = Sees("mod");
    MoveTo(at_ + 1);
    SkipTo("{;");
    const absl::string_view head = Since(start);
    if (is_module && Take(";")) return Make(kModule, head);
    return Make(kItem, head,
                Block(is_struct ? &Parser::Declaration : &Parser::Statement));
  }

  Node Function(size_t start) {
    SkipTo("(");
    Node function = Make(kFunction, Since(start));
    Expect("(");
    Add(function, List(Make(kTuple, ""), ")", &Parser::Parameter));
    if (Take("->")) Add(function, Type());
    Add(function, Block());
    return function;
  }

  Node Imported() {
    const size_t start = at_;
    SkipTo(",}");
    failed_ |= at_ == start;
    return Make(kAtom, Since(start));
  }

  Node Use(size_t start) {
    SkipTo("{;");
    Node use = Make(kUse, Since(start));
    if (Take("{")) {
      use = List(std::move(use), "}", &Parser::Imported);
      failed_ |= use.children.empty();
    }
    Expect(";");
    return use;
  }

  const absl::string_view source_;
  Progress& progress_;
  // The end of the last token and the start of the next.
  size_t end_ = 0;
  size_t at_ = 0;
  bool failed_ = false;
  int depth_ = 0;
  Role role_ = Role::kValue;
  bool in_macro_ = false;
  // Where a brace opens a block and not a struct.
  bool in_condition_ = false;
};

}  // namespace

std::vector<Node> Parse(absl::string_view source, Progress& progress) {
  return Parser(source, progress).File();
}

bool IsSimpleBlock(const Node& block) {
  // The kinds from kEnded on are no expressions.
  return block.kind == kBlock && block.children.size() == 1 &&
         block.children[0].kind < kEnded;
}

size_t OpaqueLength(absl::string_view text) {
  if (absl::StartsWith(text, "//")) {
    return std::min(text.find('\n'), text.size());
  }
  if (!absl::StartsWith(text, "\"")) return 1;
  size_t at = 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

}  // namespace loadstone::burn::layout
