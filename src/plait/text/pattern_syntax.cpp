#include "plait/text/pattern_syntax.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <vector>

#include "plait/core/format.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::text {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr int32_t kLastCodePoint = 0x10FFFF;

// What opens a frame.
constexpr char kDigit = '0', kWord = '1', kSpace = ' ', kOther = '!';
constexpr std::string_view kAllKinds = "01 !";

char syntax_kind_of(int32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  const auto within = [&](int first, int last) { return category >= first && category <= last; };
  if (category == UTF8PROC_CATEGORY_ND) return kDigit;
  if (code_point == '_' || within(UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
      within(UTF8PROC_CATEGORY_NL, UTF8PROC_CATEGORY_NO))
    return kWord;
  const bool is_control_space = (code_point >= '\t' && code_point <= '\r') ||
                                (code_point >= 0x1C && code_point <= 0x1F) || code_point == 0x85;
  return is_control_space || within(UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP) ? kSpace : kOther;
}

char closing_of(char kind) { return kind == kDigit || kind == kWord ? '2' : '#'; }

std::string other_kinds(std::string_view kinds) {
  std::string others(kAllKinds);
  std::erase_if(others, [&](char kind) { return kinds.find(kind) != kNone; });
  return others;
}

std::string escaped(int32_t code_point) { return formatted("\\x{{{:x}}}", code_point); }

// All characters of some kinds, and some more.
struct CharacterSet {
  std::string kinds;
  std::string ranges;  // as between RE2's brackets
  bool is_negated = false;

  std::string source() const {
    if (is_negated) {
      const std::string others = other_kinds(kinds);
      if (others.empty()) return "[^\\x00-\\x{10ffff}]";
      return formatted("[{}]{}[2#]", others, ranges.empty() ? "(?s:.)" : "[^" + ranges + "]");
    }
    const std::string by_kind = formatted("[{}](?s:.)", kinds);
    const std::string by_range = formatted("[{}][{}]", kAllKinds, ranges);
    return formatted("(?:{})[2#]", ranges.empty()  ? by_kind
                                   : kinds.empty() ? by_range
                                                   : by_kind + '|' + by_range);
  }
};

[[noreturn]] void refuse_backtracking(std::string_view construct) {
  fail("it has {}, which cannot be matched in linear time", construct);
}

class Translator {
 public:
  explicit Translator(std::string_view expression) : rest_(expression) {}

  FramedExpression run() {
    while (!rest_.empty()) {
      if (!skip_comment() && !read_repeat()) read_item();
    }
    if (groups_.size() > 1) fail("a '(' is never closed");
    return std::move(result_);
  }

 private:
  struct Flags {
    bool dot_takes_all = false, is_verbose = false;
  };

  bool take(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  int32_t take_character() {
    if (rest_.empty()) fail("it ends too early");
    const int32_t code_point = io::take_code_point(rest_);
    if (code_point < 0) fail("it is not UTF-8");
    return code_point;
  }

  std::string_view take_through(char last) {
    const size_t place = rest_.find(last);
    if (place == kNone) fail("a '{}' is missing", last);
    const std::string_view taken = rest_.substr(0, place);
    rest_.remove_prefix(place + 1);
    return taken;
  }

  void write(std::string_view source, bool can_repeat) {
    result_.source += source;
    can_repeat_ = can_repeat;
  }
  void write_atom(std::string_view source) { write(formatted("(?:{})", source), true); }
  void write_literal(int32_t code_point) {
    const char kind = syntax_kind_of(code_point);
    write_atom(kind + escaped(code_point) + closing_of(kind));
  }

  bool skip_comment() {
    if (take("(?#")) {
      take_through(')');
      return true;
    }
    if (!groups_.back().is_verbose) return false;
    const size_t size = rest_.front() == '#' ? rest_.find('\n') : rest_.find_first_not_of(" \t\n\r\f\v");
    rest_.remove_prefix(std::min(size, rest_.size()));
    return size > 0;
  }

  // A brace that opens no count stands for itself.
  std::string take_count() {
    const size_t close = rest_.starts_with('{') ? rest_.find_first_not_of("0123456789,", 1) : kNone;
    if (close == kNone || close == 1 || rest_[close] != '}' ||
        std::ranges::count(rest_.substr(0, close), ',') > 1)
      return "";
    const std::string_view count = take_through('}').substr(1);
    const auto number = [](std::string_view digits) {
      constexpr int kMostRepeats = 1000;
      int value = 0;
      const auto error = std::from_chars(digits.begin(), digits.end(), value).ec;
      if (error == std::errc::result_out_of_range || value > kMostRepeats)
        fail("it repeats more than the limit of {} times", io::with_commas(kMostRepeats));
      return value;
    };
    const size_t comma = count.find(',');
    const int least = number(count.substr(0, comma));
    if (count.ends_with(',')) return formatted("{{{},}}", least);
    const int most = comma == kNone ? least : number(count.substr(comma + 1));
    if (most < least) fail("the count {{{}}} runs backwards", count);
    return formatted("{{{},{}}}", least, most);
  }

  bool read_repeat() {
    const std::string repeat = take("*") ? "*" : take("+") ? "+" : take("?") ? "?" : take_count();
    if (repeat.empty()) return false;
    if (!can_repeat_) fail("there is nothing for '{}' to repeat", repeat);
    if (take("+")) refuse_backtracking("a possessive repeat");
    write(take("?") ? repeat + '?' : repeat, false);
    return true;
  }

  void read_item() {
    const int32_t character = take_character();
    switch (character) {
      case '(':
        return read_opening();
      case ')':
        if (groups_.size() == 1) fail("a ')' closes nothing");
        groups_.pop_back();
        return write(")", true);
      case '|':
        return write("|", false);
      case '^':
        return write("\\A", false);
      case '$':
        return write("\\z", false);
      case '.':
        return write_atom(
            CharacterSet{.ranges = groups_.back().dot_takes_all ? "" : "\\n", .is_negated = true}.source());
      case '[':
        return write_atom(take_set().source());
      case '\\':
        return read_escape();
      default:
        return write_literal(character);
    }
  }

  void read_opening() {
    if (take("?=") || take("?!")) refuse_backtracking("a look-ahead");
    if (take("?<=") || take("?<!")) refuse_backtracking("a look-behind");
    if (take("?P=")) refuse_backtracking("a back-reference");
    if (take("?(")) refuse_backtracking("a condition");
    if (take("?>")) refuse_backtracking("an atomic group");
    if (take("?P<") || take("?<")) {
      take_through('>');
    } else if (take("?")) {
      return read_flags();
    }
    open_group("", groups_.back());
  }

  void open_group(std::string_view case_flag, Flags flags) {
    if (std::ssize(groups_) > io::kMaxNesting) fail("it nests more than {} levels deep", io::kMaxNesting);
    groups_.push_back(flags);
    write(formatted("(?{}:", case_flag), false);
  }

  void read_flags() {
    Flags flags = groups_.back();
    std::string_view case_flag;
    bool is_on = true;
    int32_t letter = take_character();
    for (; letter != ':' && letter != ')'; letter = take_character()) {
      if (letter == '-') {
        is_on = false;
      } else if (letter == 'i') {
        case_flag = is_on ? "i" : "-i";
      } else if (letter == 's') {
        flags.dot_takes_all = is_on;
      } else if (letter == 'x') {
        flags.is_verbose = is_on;
      } else if (letter != 'u') {
        std::string name;
        io::append_code_point(name, letter);
        fail("it has the flag {}, and only 'i', 's', 'u' and 'x' are known", io::in_quotes(name));
      }
    }
    if (letter == ':') return open_group(case_flag, flags);
    groups_.back() = flags;
    if (!case_flag.empty()) result_.ignores_case = case_flag == "i";
  }

  void read_escape() {
    if (take("b")) return write("\\b", false);
    if (take("B")) return write("\\B", false);
    if (take("A")) return write("\\A", false);
    if (take("Z") || take("z")) return write("\\z", false);
    if (CharacterSet set; take_class(set)) return write_atom(set.source());
    const bool has_three_octal_digits = rest_.size() >= 3 && rest_.find_first_not_of("01234567") >= 3;
    if (take("k<") || (!rest_.empty() && rest_[0] >= '1' && rest_[0] <= '9' && !has_three_octal_digits))
      refuse_backtracking("a back-reference");
    write_literal(take_escaped());
  }

  // What follows a backslash, if that is a class.
  bool take_class(CharacterSet& set) {
    if (rest_.starts_with("p{") || rest_.starts_with("P{")) {
      const std::string_view name = take_through('}');
      const auto is_plain = [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; };
      if (!std::ranges::all_of(name.substr(2), is_plain))
        fail("it names a class of Unicode that is not known");
      set.ranges += formatted("\\{}}}", name);
      return true;
    }
    const std::string word = {kDigit, kWord};
    const std::string kinds = take("d")   ? std::string{kDigit}
                              : take("D") ? other_kinds({&kDigit, 1})
                              : take("w") ? word
                              : take("W") ? other_kinds(word)
                              : take("s") ? std::string{kSpace}
                              : take("S") ? other_kinds({&kSpace, 1})
                                          : "";
    set.kinds += kinds;
    return !kinds.empty();
  }

  int32_t take_number(int base, size_t fewest_digits, size_t most_digits) {
    const std::string_view digits = rest_.substr(0, most_digits);
    uint32_t number = 0;
    const size_t size = std::from_chars(digits.begin(), digits.end(), number, base).ptr - digits.begin();
    if (size < fewest_digits || number > kLastCodePoint)
      fail("{} is not the number of a character", io::in_quotes(digits));
    rest_.remove_prefix(size);
    return static_cast<int32_t>(number);
  }

  int32_t take_escaped() {
    if (take("x")) return take_number(16, 2, 2);
    if (take("u")) return take_number(16, 4, 4);
    if (take("U")) return take_number(16, 8, 8);
    if (!rest_.empty() && rest_[0] >= '0' && rest_[0] <= '7') return take_number(8, 1, 3);
    const int32_t character = take_character();
    if (character >= 0x80 || std::isalnum(character) == 0) return character;
    const size_t control = std::string_view("abtnvfr").find(static_cast<char>(character));
    if (control == kNone) fail("the escape \\{} is not known", static_cast<char>(character));
    return '\a' + static_cast<int32_t>(control);
  }

  // None for a class, which it adds to the set.
  std::optional<int32_t> take_member(CharacterSet& set) {
    if (rest_.empty()) fail("a '[' is never closed");
    if (!take("\\")) return take_character();
    return take_class(set) ? std::nullopt : std::optional(take_escaped());
  }

  CharacterSet take_set() {
    CharacterSet set{.is_negated = take("^")};
    do {
      const std::optional<int32_t> first = take_member(set);
      if (first) set.ranges += escaped(*first);
      if (rest_.starts_with("-]") || !take("-")) continue;
      const std::optional<int32_t> last = take_member(set);
      if (first && last && *last < *first) fail("a range between '[' and ']' runs backwards");
      // Beside a class, .NET takes the hyphen for itself, where Python refuses it.
      set.ranges += first && last ? "-" : escaped('-');
      if (last) set.ranges += escaped(*last);
    } while (!take("]"));
    return set;
  }

  std::string_view rest_;
  FramedExpression result_;
  std::vector<Flags> groups_ = {Flags()};  // the whole expression, and those that are open
  bool can_repeat_ = false;
};

}  // namespace

void append_framed(std::string& framed, int32_t code_point) {
  const char kind = syntax_kind_of(code_point);
  framed += kind;
  io::append_code_point(framed, code_point);
  framed += closing_of(kind);
}

FramedExpression translate_expression(std::string_view expression) { return Translator(expression).run(); }

}  // namespace plait::text
